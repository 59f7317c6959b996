"""What each account did in an edition, or why that is not known."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psycopg2

from xbook.book.snapshot import Fallback
from xbook.errors import XbookError
from xbook.language.passages import Passage
from xbook.posts import Kind, Record, Sentiment, Status, handle_key
from xbook.storage.database import Database
from xbook.storage.writes import upsert


class Topic(Record):
    name: str
    post_ids: tuple[str, ...]
    engagement: int | None
    score: float


class Hour(Record):
    hour: int
    """Of the day, in the book's time zone."""
    posts: int
    sentiment: dict[Sentiment, int]


class NotableQuote(Record):
    passage: Passage
    kind: Kind
    responds_to: str | None
    """The handle that it quotes or answers."""
    target_post_id: str | None


class Insight(Record):
    """The best that the account said on one of its topics."""

    topic: str
    passage: Passage


class ThreadArc(Record):
    post_ids: tuple[str, ...]
    sentiment: tuple[Sentiment | None, ...]
    continues_earlier: bool


class Conversation(Record):
    """A debate, as far as one account's side shows it: whom it kept answering or quoting."""

    handle: str
    post_ids: tuple[str, ...]


class Point(Record):
    """A model's words about some of an account's posts."""

    text: str
    post_ids: tuple[str, ...]


class Reading(Record):
    """What a model made of an account's day."""

    insights: tuple[Point, ...] = ()
    thread_arcs: tuple[Point, ...] = ()
    controversies: tuple[Point, ...] = ()
    claims: tuple[Point, ...] = ()
    fallback: Fallback | None = None


class Analysis(Record):
    kinds: dict[Kind, int]
    topics: tuple[Topic, ...]
    hours: tuple[Hour, ...]
    insights: tuple[Insight, ...]
    quotes: tuple[NotableQuote, ...]
    """Every passage that stands alone, best first."""
    threads: tuple[ThreadArc, ...]
    debates: tuple[Conversation, ...]
    replies_to: dict[str, int]
    reading: Reading | None = None


@dataclass(frozen=True)
class AccountDay:
    account_id: int | None
    status: Status
    post_ids: list[str]
    analysis: Analysis


def save_account_day(db: Database, edition: str, handle: str, day: AccountDay) -> None:
    row = {
        "edition": edition,
        "handle_key": handle_key(handle),
        "account_id": day.account_id,
        "status": day.status,
        "post_ids": day.post_ids,
        "analysis": day.analysis.model_dump_json(),
    }
    upsert(db, "analyses", ["edition", "handle_key"], [row])


def load_account_days(db: Database, edition: str) -> dict[str, AccountDay]:
    """By `handle_key`."""
    return {
        row.handle_key: AccountDay(row.account_id, row.status, row.post_ids, Analysis.model_validate(row.analysis))
        for row in db.rows("SELECT * FROM analyses WHERE edition = %s", [edition])
    }


def load_failures(db: Database, edition: str) -> dict[str, str]:
    """By `handle_key`. A failed scrape's message goes before its analysis's."""
    select = "SELECT handle_key, message FROM account_failures WHERE edition = %s ORDER BY stage"
    return dict(db.rows(select, [edition]))


@contextmanager
def recording_failure(db: Database, edition: str, handle: str, stage: str) -> Iterator[None]:
    key = {"edition": edition, "handle_key": handle_key(handle), "stage": stage}
    try:
        yield
    except Exception as error:
        message = str(error) if isinstance(error, XbookError) else f"{type(error).__name__}: see the task's log"
        with suppress(psycopg2.Error):
            upsert(db, "account_failures", list(key), [key | {"message": message}])
        raise
    db.execute(
        "DELETE FROM account_failures WHERE (edition, handle_key, stage) = (%(edition)s, %(handle_key)s, %(stage)s)",
        key,
    )
