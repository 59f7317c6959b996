"""Replays the replies that a model wrote for the sample, in tests/replies/.

A request gets the reply to the recorded one most like it, under its own short ids. So editing a prompt, or a small
difference in the vectors on another processor, does not break the replay. To record afresh, save each reply of a
run as `exchange(asked, reply)`.
"""

import hashlib
import json
import re
from pathlib import Path

RECORDING = Path(__file__).with_name("replies") / "sample.jsonl"


def exchange(asked, reply):
    return {"schema": asked.schema_name, "shown": _shown(asked), "revises": _revises(asked), "reply": reply}


def replaying():
    recorded = [json.loads(line) for line in RECORDING.read_text(encoding="utf-8").splitlines()]

    def respond(asked):
        shown = _shown(asked)
        here = set(shown.values())

        def likeness(entry):
            there = set(entry["shown"].values())
            return len(here & there) / len(here | there), entry["revises"] == _revises(asked)

        best = max((entry for entry in recorded if entry["schema"] == asked.schema_name), key=likeness)
        now = {digest: short for short, digest in shown.items()}
        text = json.dumps(best["reply"], ensure_ascii=False)
        text = re.sub(r"\b[pts]\d+\b", lambda short: now.get(best["shown"].get(short[0]), short[0]), text)
        return _renumbered(json.loads(text), asked) if asked.schema_name == "ShortDraft" else text

    return respond


def _renumbered(reply, asked):
    """Each part goes to the chapter that now cites its first post."""
    chapters = asked.data["task"]["chapters"]
    for part in reply["parts"]:
        cited = re.search(r"\[p\d+\]", part["sentences"][0])[0]
        part["chapter"] = next((one["chapter"] for one in chapters if cited in "".join(one["text"])), part["chapter"])
    return reply


def _shown(asked):
    """What the request is about, as digests by short id."""
    entries = {
        str(entry.get("id", entry.get("chapter"))): [entry.get(key) for key in ("text", "reposts", "insights")]
        for entry in asked.data["material"]
    }
    sentences = asked.data.get("task", {}).get("sentences", {})
    entries |= {f"sentence {number}": re.sub(r"\[p\d+\]", "", text) for number, text in sentences.items()}
    if form := asked.data.get("task", {}).get("form"):
        entries["form"] = form
    return {short: _digest(content) for short, content in entries.items()}


def _revises(asked):
    notes = asked.data.get("task", {}).get("revise")
    return notes and _digest([entry["problem"] for entry in notes["mend"]])


def _digest(content):
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:8]
