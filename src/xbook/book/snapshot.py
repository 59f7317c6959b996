"""The memory that one edition needs, frozen, and its outline. Writers read nothing else but posts."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal

from xbook.book.arcs import Arc, Stretch
from xbook.book.charts import Charts
from xbook.book.edition import Coverage, Suggestion
from xbook.config.calendar import Window
from xbook.config.settings import BookSettings
from xbook.language.passages import Passage
from xbook.posts import Post, Record, Side

Trend = Literal["unknown", "new", "returning", "growing", "running", "fading"]


class History(Record):
    """A theme before this edition."""

    trend: Trend = "unknown"
    days_running: int = 1
    days_away: int = 0
    is_busiest: bool = False
    """No earlier day of the theme had as many posts."""
    usual_posts: float = 0
    """The daily mean over `usual_days`."""
    usual_days: int = 0
    """How many of the last seven days had an edition, since the theme began."""
    joined: tuple[str, ...] = ()


class Story(Record):
    """A theme's part in this edition."""

    theme_id: int
    name: str
    posts: int
    accounts: int
    history: History
    arc: Arc | None = None
    """In an anthology."""


class QuietStory(Record):
    theme_id: int
    name: str
    posts_before: int


class Position(Record):
    handle: str
    stance: Side
    post_id: str
    """Its latest evidence."""


class Reversal(Record):
    handle: str
    stance: Side
    before: Passage
    after: Passage
    is_confirmed: bool
    """A second look or a reviewer stands behind both posts."""


class Debate(Record):
    """A claim on which this edition's posts take a side."""

    claim_id: str
    text: str
    is_followed: bool
    """The config names it."""
    positions: tuple[Position, ...]
    reversals: tuple[Reversal, ...]

    @property
    def is_disputed(self) -> bool:
        return len({position.stance for position in self.positions}) > 1


class Excerpt(Record):
    passage: Passage
    follows: Literal["answers", "continues"] | None = None
    """How it relates to the excerpt that opens its exchange."""
    echoes: int = 0
    """How many of the other accounts reposted it."""


Exchange = tuple[Excerpt, ...]
"""A post, then the rest of its thread and the answers to it."""


class Section(Record):
    title: str | None
    exchanges: tuple[Exchange, ...]
    stretch: Stretch | None = None
    """In an anthology."""


class Brief(Record):
    """What the researcher hands a model that writes a chapter."""

    plain_title: str
    """The extractive engine's, for a chapter that falls back to it."""
    angle: str = ""
    evidence: tuple[str, ...]
    """This edition's posts, the least important first."""
    earlier: tuple[str, ...]
    """Posts of earlier editions on the same story."""
    earlier_titles: tuple[str, ...]
    """Its chapters in the past week, which this one should not repeat."""
    freshness: float
    """The share of the evidence that says something not said in those earlier posts."""
    is_thin: bool
    must_not: tuple[str, ...]


class Voice(Record):
    audience: str | None = None
    tone: str | None = None
    language: str | None = None
    style_guide: str | None = None


class Fallback(Record):
    """A piece that the extractive engine made because a model did not."""

    piece: str
    reason: str
    may_pass: bool = False
    """The cause was an outage or the token ceiling, so a rerun asks again."""


class ChapterPlan(Record):
    number: int
    title: str
    theme_id: int
    post_ids: tuple[str, ...]
    word_target: int
    lead: Passage | None
    """Quoted in the day's brief, and nowhere else."""
    sections: tuple[Section, ...]
    claim_ids: tuple[str, ...] = ()
    brief: Brief | None = None
    proposals: tuple[Suggestion, ...] = ()

    @property
    def excerpts(self) -> Iterator[Excerpt]:
        return (excerpt for part in self.sections for exchange in part.exchanges for excerpt in exchange)


class Outline(Record):
    chapters: tuple[ChapterPlan, ...]
    short_items: tuple[Passage, ...]
    story_weights: dict[int, float]
    """How much each story that could carry a chapter deserved one."""
    quotable_accounts: int


class Snapshot(Record):
    edition: str
    window: Window
    timezone: str
    settings: BookSettings
    embedding_model: str
    coverage: tuple[Coverage, ...]
    missing_editions: tuple[date, ...] = ()
    account_ids: dict[str, int]
    display_names: dict[str, str] = {}  # noqa: RUF012
    """By handle."""
    stories: tuple[Story, ...]
    gone_quiet: tuple[QuietStory, ...]
    debates: tuple[Debate, ...]
    withheld_claims: int = 0
    published_subjects: tuple[str, ...]
    """The accounts, sensitive topics and disputes of earlier books."""
    outline: Outline
    charts: Charts = Charts()
    models: dict[str, str] = {}  # noqa: RUF012
    """By role. Empty for the extractive engine."""
    voice: Voice = Voice()
    draft: str = ""
    fallbacks: tuple[Fallback, ...] = ()

    @property
    def snapshot_id(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:32]

    def story(self, theme_id: int) -> Story:
        return next(story for story in self.stories if story.theme_id == theme_id)

    def chapter(self, number: int) -> ChapterPlan | None:
        return next((chapter for chapter in self.outline.chapters if chapter.number == number), None)

    def debates_of(self, chapter: ChapterPlan) -> list[Debate]:
        return [debate for debate in self.debates if debate.claim_id in chapter.claim_ids]

    def post_ids(self, chapter: ChapterPlan | None = None) -> list[str]:
        """The posts that one chapter may draw on, or the whole book."""
        named = [position.post_id for debate in self.debates for position in debate.positions]
        for plan in [chapter] if chapter else self.outline.chapters:
            named += [*plan.post_ids, *(excerpt.passage.post_id for excerpt in plan.excerpts)]
            named += [plan.lead.post_id] if plan.lead else []
            named += [*plan.brief.evidence, *plan.brief.earlier] if plan.brief else []
        reversals = [reversal for debate in self.debates for reversal in debate.reversals]
        named += [side.post_id for reversal in reversals for side in (reversal.before, reversal.after)]
        if chapter is None:
            named += [passage.post_id for passage in self.outline.short_items]
        return sorted(set(named))


@dataclass(frozen=True)
class Material:
    snapshot: Snapshot
    posts: Mapping[str, Post]
