"""Every key of config.yaml, with its default. docs/configuration.md describes them."""

import re
from collections.abc import Iterable
from datetime import time
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from xbook.config.accounts import Account
from xbook.config.anthology import AnthologySettings, Frequency
from xbook.config.committee import Committee
from xbook.config.delivery import Delivery
from xbook.config.files import FileSource
from xbook.config.model import ModelSettings
from xbook.config.networks import NetworkSource
from xbook.config.search import Search
from xbook.config.section import Entry, Identifier, Listed, Lowered, Positive, Section, Share, TimeZone, Words
from xbook.config.storage import Storage
from xbook.posts import MAX_ACCOUNTS, Record, handle_key

DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"

Style = Literal["analytical", "narrative", "summary"]
Attribution = Literal["prominent", "notes"]
QuoteLayout = Literal["inline", "cards"]


def _clock_time(value: object) -> object:
    if isinstance(value, time):
        return value
    match = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", str(value).strip())
    if not match:
        raise ValueError(f'{value!r} is not a time of day: write hours and minutes, as in "06:00"')
    return time(int(match[1]), int(match[2]))


def _refuse_repeats(section: str, keys: Iterable[str]) -> None:
    seen: set[str] = set()
    for key in keys:
        if key in seen:
            raise ValueError(f"{section} lists {key!r} twice: remove one")
        seen.add(key)


ClockTime = Annotated[time, BeforeValidator(_clock_time)]


class Schedule(Section):
    scrape_time: ClockTime = time(6)
    publish_time: ClockTime = time(8)
    timezone: TimeZone = "UTC"
    anthology: Annotated[Frequency, Lowered] = "monthly"


class BookSettings(Section):
    title: Words = "The Daily Book"
    target_word_count: Annotated[Positive, Field(ge=100)] = 5000
    min_chapters: Positive = 3
    max_chapters: Annotated[int, Field(gt=0, le=100)] = 7
    style: Annotated[Style, Lowered] = "analytical"
    attribution: Annotated[Attribution, Lowered] = "prominent"
    quotes: Annotated[QuoteLayout, Lowered] = "inline"

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_chapters > self.max_chapters:
            raise ValueError("min_chapters is above max_chapters: lower the first or raise the second")
        return self

    @model_validator(mode="before")
    @classmethod
    def _default_minimum_yields(cls, value: Any) -> Any:
        if isinstance(value, dict) and str(value.get("max_chapters")) in ("1", "2"):
            return {"min_chapters": value["max_chapters"], **value}
        return value


class QualityThresholds(Section):
    min_overall_score: Share = 0.7
    min_source_accuracy: Share = 0.8
    require_human_review_below: Share = 0.75


class Memory(Section):
    retention_days: Annotated[int, Field(gt=0, le=100_000)] = 90
    consolidation_frequency: Annotated[Literal["daily", "weekly", "monthly"], Lowered] = "weekly"


class ContextLimits(Section):
    orchestrator: Positive = 50_000
    scraper: Positive = 20_000
    analyzer: Positive = 80_000
    synthesizer: Positive = 100_000
    writer: Positive = 80_000
    editor: Positive = 60_000


class Claim(Entry):
    text: Words
    id: Words | None = None
    examples: Words | None = None
    sensitive: bool = False

    @property
    def key(self) -> str:
        return self.id or self.text


class SensitiveTopic(Entry):
    name: Words
    keywords: Annotated[tuple[Words, ...], Listed] = ()


class Review(Section):
    sensitive_topics: Annotated[tuple[SensitiveTopic, ...], Listed] = ()
    remember_passed: bool = True
    every_edition: bool = False


class Source(FileSource, NetworkSource):
    """Where posts come from."""


class Embedding(Section):
    model: Words = DEFAULT_EMBEDDING_MODEL


class Identity(Record):
    """All that parsing a DAG reads."""

    name: Identifier | None = None
    schedule: Schedule = Schedule()

    def dag_id(self, job: str) -> str:
        return f"xbook_{job}_{self.name}" if self.name else f"xbook_{job}"


class Config(Identity, Section):
    target_accounts: Annotated[tuple[Account, ...], Listed, Field(max_length=MAX_ACCOUNTS)] = ()
    book_settings: BookSettings = BookSettings()
    anthology: AnthologySettings = AnthologySettings()
    quality_thresholds: QualityThresholds = QualityThresholds()
    memory: Memory = Memory()
    context_limits: ContextLimits = ContextLimits()
    claims: Annotated[tuple[Claim, ...], Listed] = ()
    committee: Committee = Committee()
    review: Review = Review()
    source: Source = Source()
    model: ModelSettings = ModelSettings()
    embedding: Embedding = Embedding()
    search: Search = Search()
    delivery: Delivery = Delivery()
    storage: Storage = Storage()

    @model_validator(mode="after")
    def _no_repeats(self) -> Self:
        _refuse_repeats("target_accounts", (handle_key(account.handle) for account in self.target_accounts))
        _refuse_repeats("claims", (claim.key for claim in self.claims))
        return self
