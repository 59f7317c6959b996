"""book.json. Every other format is rendered from it."""

import hashlib
import json
from datetime import date, datetime, timedelta
from typing import Literal

from pydantic import computed_field, field_validator

from xbook.book.charts import Charts
from xbook.book.short import ShortEdition
from xbook.book.text import Block, Blocks, Paragraph, Quote, Spans, cited_in, quotes_in, words_in
from xbook.config.calendar import Window
from xbook.config.settings import Attribution, QuoteLayout, Style
from xbook.errors import XbookError
from xbook.language.sentences import word_count
from xbook.posts import Kind, Post, Record, Status, UtcTime

Engine = Literal["extractive", "model"]

THEME_RANK = "theme rank"
"""Stands as the scout of a chapter that no scout proposed."""

_WORDS_A_MINUTE = 230
_SHORT_BELOW = 0.8


def minutes_to_read(words: int) -> int:
    return max(1, round(words / _WORDS_A_MINUTE))


def revised_at(window_end: datetime, revision: int) -> datetime:
    """Not the clock's time, so that a rerun gives the same bytes. Each revision is later than the last."""
    return window_end + timedelta(seconds=revision - 1)


class Coverage(Record):
    handle: str
    status: Status
    posts: int
    reposts: int = 0
    topic: str | None = None
    """What the account posted most about."""


class Source(Record):
    number: int
    post_id: str
    handle: str
    posted_at: UtcTime
    url: str | None
    display_name: str | None = None
    text: str = ""
    """All of the account's own words in the post: empty for a repost."""
    kind: Kind = "post"
    other_handle: str | None = None
    """Whose post it answers, quotes or reposts, where that is known."""

    @classmethod
    def of(cls, number: int, post: Post, display_name: str | None = None) -> "Source":
        other = post.parent if post.kind == "reply" else post.embedded
        shown = post.model_dump(include={"post_id", "handle", "posted_at", "url", "text", "kind"})
        return cls(number=number, display_name=display_name, other_handle=other.handle if other else None, **shown)


class Layout(Record):
    attribution: Attribution = "prominent"
    quotes: QuoteLayout = "inline"


class Suggestion(Record):
    """A scout's case for a chapter. Code wrote it, from counts."""

    scout: str
    reasoning: str


class Chapter(Record):
    number: int
    title: str
    theme_id: int
    summary: Spans
    """Its line in the day's brief."""
    blocks: Blocks
    engine: Engine = "extractive"
    editor_notes: tuple[str, ...] = ()
    """In xbook's own words. What a model wrote and the editor cut is never part of a book."""
    fallback: str | None = None
    """Why the extractive engine wrote it, where a model should have."""
    doubt: str | None = None
    """Why the editor wants a person to read it."""
    proposals: tuple[Suggestion, ...] = ()
    """The weightiest first."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def sources(self) -> list[str]:
        return cited_in(self.content)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def quotes(self) -> list[Quote]:
        return quotes_in(self.content)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def word_count(self) -> int:
        return word_count(self.title) + words_in(self.content)

    @property
    def content(self) -> list[Block]:
        return [*self.blocks, Paragraph(spans=self.summary)]

    @property
    def reading_minutes(self) -> int:
        return minutes_to_read(self.word_count)


class Revision(Record):
    number: int = 1
    changes: tuple[str, ...] = ()


class Evaluation(Record):
    overall: float
    passed: bool
    scores: dict[str, float]
    reasons: dict[str, str]
    """How each score was reached."""
    review_reasons: tuple[str, ...]


class Cost(Record):
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = None


class Book(Record):
    format: Literal[1] = 1
    edition: str
    title: str
    engine: Engine
    models: dict[str, str] = {}  # noqa: RUF012
    """By role."""
    fallbacks: tuple[str, ...] = ()
    """The pieces that a model should have made and the extractive engine did, each with the reason."""
    style: Style
    layout: Layout = Layout()
    revision: Revision = Revision()
    window: Window
    timezone: str
    target_word_count: int
    min_chapters: int
    coverage: tuple[Coverage, ...]
    missing_editions: tuple[date, ...] = ()
    """The days of an anthology's range that memory has no edition for."""
    withheld_claims: int = 0
    """How many claims are too sensitive for X's terms to allow storing its users' positions."""
    chapters: tuple[Chapter, ...]
    changes: Blocks
    """What changed since earlier editions."""
    short_items: Blocks
    charts: Charts = Charts()
    sources: tuple[Source, ...] = ()
    short_editions: tuple[ShortEdition, ...] = ()
    evaluation: Evaluation | None = None
    cost: Cost = Cost()

    @field_validator("format", mode="before")
    @classmethod
    def _refuse_later(cls, number: object) -> object:
        """Not a ValueError, which pydantic would list among the faults of every key that has changed."""
        if isinstance(number, int) and number > 1:
            raise XbookError(f"A stored book has format {number}, and this xbook reads only format 1. Upgrade xbook.")
        return number

    @computed_field  # type: ignore[prop-decorator]
    @property
    def word_count(self) -> int:
        chapters = sum(chapter.word_count for chapter in self.chapters)
        return chapters + words_in([*self.changes, *self.short_items])

    @property
    def blocks(self) -> list[Block]:
        """In reading order."""
        brief = [Paragraph(spans=chapter.summary) for chapter in self.chapters]
        body = [block for chapter in self.chapters for block in chapter.blocks]
        return [*brief, *body, *self.changes, *self.short_items]

    @property
    def checked_blocks(self) -> list[Block]:
        """All that a verdict releases: the book, then its short editions."""
        return [*self.blocks, *(block for short in self.short_editions for block in short.blocks)]

    @property
    def is_short(self) -> bool:
        return self.word_count < _SHORT_BELOW * self.target_word_count

    @property
    def content_hash(self) -> str:
        """What a verdict binds to: everything but the evaluation and the cost."""
        content = self.model_dump(mode="json", exclude={"evaluation", "cost"})
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"
