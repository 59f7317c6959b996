"""A study as Markdown. It holds no post's words, so it can outlive the edition; the drafts are in the transcripts."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import combinations
from statistics import mean, variance

from xbook.agents.drafts import Draft
from xbook.llm.transcripts import fenced
from xbook.render.markdown import escaped
from xbook.tools.sensitivity.measures import Study, Trial, length, source_overlap, structural_drift, word_overlap

_COMPARISONS: dict[str, Callable[[Draft, Draft], float]] = {
    "Jaccard overlap of words": word_overlap,
    "Jaccard overlap of cited posts": source_overlap,
    "Structural drift": structural_drift,
}
_QUOTED = re.compile("“.*”", re.S)


def report(study: Study, transcripts: str) -> str:
    """It takes two drafts or more."""
    columns = ["Prompt", "Words", "Paragraphs", "Sentences", "Citation faults", *_COMPARISONS]
    sections = [
        f"# Prompt sensitivity: edition {study.edition}, chapter {study.plan.number}",
        f"{escaped(study.model)} wrote {len(study.drafts)} of {len(study.trials)} first drafts, to a ceiling of "
        f"{study.plan.word_target:,} words. The drafts are in `{transcripts}`.",
        "## Summary",
        _table(["Measure", "Result"], _summary(study)),
        "Overlap is 1 and drift is 0 for equal drafts. A model that samples differs from itself too.",
        "## Each draft, against the first",
        _table(columns, [_row(trial, study.drafts[0], len(columns)) for trial in study.trials]),
        "## Citation faults",
        "\n".join(_faults(study)) or "None.",
        "## Prompts",
        *(_prompt(trial) for trial in study.trials),
    ]
    return "\n\n".join(sections) + "\n"


def _summary(study: Study) -> list[list[str]]:
    lengths = [length(draft) for draft in study.drafts]
    spread = variance(lengths)
    rows = [
        ["Length", f"mean {mean(lengths):,.0f} words, from {min(lengths):,} to {max(lengths):,}"],
        ["Length variance", f"{spread:,.1f} (standard deviation {spread**0.5:,.1f} words)"],
    ]
    for name, compare in _COMPARISONS.items():
        values = [compare(*pair) for pair in combinations(study.drafts, 2)]
        rows.append([name, f"mean {mean(values):.2f} over all pairs, from {min(values):.2f} to {max(values):.2f}"])
    sentences = [sentence for trial in study.trials if trial.read for sentence in trial.read.sentences]
    return [
        *rows,
        ["Citation faults", f"{sum(bool(entry.fault) for entry in sentences)} in {len(sentences)} sentences"],
    ]


def _row(trial: Trial, first: Draft, width: int) -> list[str]:
    if trial.read is None:
        return [trial.wording.name, f"no draft: {trial.failure}", *[""] * (width - 2)]
    draft = trial.read.draft
    counts = (length(draft), len(draft.paragraphs), len(trial.read.sentences), len(trial.read.faults))
    return [
        trial.wording.name,
        *map(str, counts),
        *(f"{compare(first, draft):.2f}" for compare in _COMPARISONS.values()),
    ]


def _faults(study: Study) -> list[str]:
    return [
        f"- {trial.wording.name}, {count}×: {escaped(fault)}"
        for trial in study.trials
        if trial.read
        for fault, count in Counter(_QUOTED.sub("“…”", fault) for fault in trial.read.faults.values()).items()
    ]


def _prompt(trial: Trial) -> str:
    wording = trial.wording
    return f"### {wording.name.capitalize()}: {escaped(wording.how)}\n\n{fenced(wording.text)}"


def _table(columns: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (columns, ["---"] * len(columns), *rows))
