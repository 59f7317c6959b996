"""A model's judgement of a finished book's coherence, insight and readability."""

import re
from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel

from xbook.book.edition import Book, Chapter
from xbook.book.prose import label_fault
from xbook.book.snapshot import Material
from xbook.book.text import Quote, Spans, lines_in
from xbook.language.sentences import squeezed
from xbook.llm.models import Models
from xbook.llm.request import Item, Request
from xbook.posts import Text
from xbook.stages.evaluate.rubric import Score

_REASON_WORDS = 70


class Mark(BaseModel):
    reason: Text
    score: Literal[1, 2, 3, 4, 5]


class Judgement(BaseModel):
    coherence: Mark
    insight: Mark
    readability: Mark


def judged(models: Models, book: Book, material: Material, measured: Mapping[str, Score]) -> dict[str, Score]:
    """Each judged score is the mean of the judge's and the measured one. Raises Unanswered."""
    request = Request(
        prompt="judge",
        post_ids=[source.post_id for source in book.sources],
        config={"style": book.style},
        material=[_item(chapter) for chapter in reversed(book.chapters)],
    )
    reply = models.ask("judge", request, Judgement)
    marks = {"thematic_coherence": reply.coherence, "insight": reply.insight, "readability": reply.readability}
    return {**measured, **{name: _combined(measured[name], mark, material) for name, mark in marks.items()}}


def _combined(measured: Score, mark: Mark, material: Material) -> Score:
    # The reason is printed in book.json, where nothing unchecked may pass for a quote, a speaker or a number.
    is_plain = not (label_fault(mark.reason, material.posts.values(), _REASON_WORDS) or re.search(r"\d", mark.reason))
    reason = squeezed(mark.reason) if is_plain else "See the judge's transcript."
    value = (measured.value + (mark.score - 1) / 4) / 2
    return Score(value, f"{measured.reason} The judge gave {mark.score} of 5: {reason}")


def _item(chapter: Chapter) -> Item:
    lines = list(map(_as_read, lines_in(chapter.blocks)))
    head = {"chapter": chapter.number, "title": chapter.title, "in_brief": _as_read(chapter.summary)}
    return Item(head | {"text": lines}, head | {"text": lines[:1]})


def _as_read(line: Spans) -> str:
    return "".join(f"“{span.text}”" if isinstance(span, Quote) else span.text for span in line)
