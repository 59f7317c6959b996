"""How far drafts of one chapter differ."""

import re
from collections.abc import Set
from dataclasses import dataclass
from difflib import SequenceMatcher

from xbook.agents.drafts import Draft, ReadDraft
from xbook.book.snapshot import ChapterPlan
from xbook.language.sentences import word_count
from xbook.tools.sensitivity.rewording import Wording

_CITATION = re.compile(r"\[[^\[\]]*\d[^\[\]]*\]")


@dataclass(frozen=True)
class Trial:
    wording: Wording
    read: ReadDraft | None
    failure: str | None = None


@dataclass(frozen=True)
class Study:
    edition: str
    plan: ChapterPlan
    model: str
    label: str
    trials: list[Trial]

    @property
    def drafts(self) -> list[Draft]:
        return [trial.read.draft for trial in self.trials if trial.read]


def length(draft: Draft) -> int:
    return word_count(_prose(draft))


def word_overlap(first: Draft, second: Draft) -> float:
    return _jaccard(*({*re.findall(r"\w+", _prose(draft).lower())} for draft in (first, second)))


def source_overlap(first: Draft, second: Draft) -> float:
    return _jaccard(set(_cited(_body(first))), set(_cited(_body(second))))


def structural_drift(first: Draft, second: Draft) -> float:
    """0 where headings, paragraph breaks and first citations come in the same order; near 1 where none do."""
    return 1 - SequenceMatcher(None, _structure(first), _structure(second), autojunk=False).ratio()


def _structure(draft: Draft) -> list[str]:
    marks: list[str] = []
    for paragraph in draft.paragraphs:
        marks += ["heading", "paragraph"] if paragraph.heading else ["paragraph"]
        marks += [alias for alias in _cited(" ".join(paragraph.sentences)) if alias not in marks]
    return marks


def _body(draft: Draft) -> str:
    return " ".join(sentence for paragraph in draft.paragraphs for sentence in paragraph.sentences)


def _prose(draft: Draft) -> str:
    return _CITATION.sub("", _body(draft))


def _cited(text: str) -> list[str]:
    return list(dict.fromkeys(alias for group in _CITATION.findall(text) for alias in re.findall(r"\w+", group)))


def _jaccard(first: Set[str], second: Set[str]) -> float:
    return len(first & second) / len(first | second) if first | second else 1.0
