"""The same instructions in other words."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, groupby

from pydantic import BaseModel

from xbook.language.sentences import squeezed, word_count
from xbook.llm import Models, Request, Unanswered
from xbook.posts import Text

_FIELD_OR_EXAMPLE = re.compile(r"`[^`\n]+`")
_SHORTEST_SHARE = 0.5


class Rewording(BaseModel):
    prompt: Text


@dataclass(frozen=True)
class Wording:
    name: str
    how: str
    text: str


def wordings(models: Models, original: str, count: int) -> Iterator[Wording]:
    """The original, then `count` rewordings. Where the model gives no faithful one, code reorders the rules."""
    yield Wording("original", "as it stands", original)
    manners = [line for line in map(squeezed, models.prompt_text("writer", "sensitivity/manners").splitlines()) if line]
    used = [squeezed(original)]
    for number, manner in zip(range(1, count + 1), cycle(manners)):
        request = Request("sensitivity", post_ids=(), task={"prompt": original, "manner": manner, "variant": number})
        try:
            text = models.ask("writer", request, Rewording, lambda reply: _faults(reply.prompt, original, used)).prompt
        except Unanswered as failure:
            text, manner = _reordered(original, number), f"reordered by code, as the model failed: {failure.reason}"
        used.append(squeezed(text))
        yield Wording(f"rewording {number}", manner, text)


def _faults(text: str, original: str, used: list[str]) -> list[str]:
    lost = [kept for kept in dict.fromkeys(_FIELD_OR_EXAMPLE.findall(original)) if kept not in text]
    faults = [f"Keep {kept} exactly as it is, in backticks." for kept in lost]
    if word_count(text) < _SHORTEST_SHARE * word_count(original):
        faults.append("It is too short to hold every rule. Leave none out.")
    return [*faults, "That wording has been used. Change it more."] if squeezed(text) in used else faults


def _reordered(prompt: str, seed: int) -> str:
    """Shuffles each list, or else the sentences."""
    chance = random.Random(seed)
    runs = [list(run) for _, run in groupby(prompt.splitlines(), key=lambda line: line.startswith("- "))]
    lists = [run for run in runs if run[0].startswith("- ") and len(run) > 1]
    if not lists:
        lists = runs = [re.split(r"(?<=[.!?])\s+", prompt)]
    for run in lists:
        before = list(run)
        while run == before and len(set(run)) > 1:
            chance.shuffle(run)
    return "\n".join(line for run in runs for line in run)
