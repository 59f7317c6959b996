"""A book's short editions. They cite only posts that the book cites, in the same spans, so the same checks apply."""

from typing import Literal

from xbook.book.text import Block, Paragraph, Spans
from xbook.posts import Record

Form = Literal["newsletter", "thread", "linkedin"]

_NAMES = {"newsletter": "The newsletter", "thread": "The X thread", "linkedin": "The LinkedIn post"}


class Part(Record):
    """A paragraph of the newsletter or the LinkedIn post, or one post of the thread."""

    chapter: int | None = None
    """The chapter that it tells of, whose title heads it. None for a part that spans chapters."""
    spans: Spans


class ShortEdition(Record):
    form: Form
    parts: tuple[Part, ...]
    engine: Literal["extractive", "model"] = "extractive"
    editor_notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return _NAMES[self.form]

    @property
    def blocks(self) -> list[Block]:
        return [Paragraph(spans=part.spans) for part in self.parts]
