"""Tells of each matter once, and gathers those of a kind into at most one alert an hour."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from xbook.storage.database import Database

Kind = Literal["failed", "review", "stale", "budget", "late"]

QUIET = timedelta(hours=1)
TITLES: dict[Kind, str] = {
    "failed": "a task failed",
    "review": "an edition waits for review",
    "stale": "the source looks stale",
    "budget": "a budget is nearly spent",
    "late": "the book is late",
}

_MOST_LINES = 10


class Matter(NamedTuple):
    kind: Kind
    subject: str
    """The same for as long as it is the same matter."""
    line: str


@dataclass(frozen=True)
class Alert:
    """What a notifier's templates get as `alert`."""

    kind: Kind
    title: str
    text: str
    url: str


Send = Callable[[Kind, str], bool]
"""Takes an alert's kind and text, and says whether it went out."""


def raise_alerts(db: Database, matters: Iterable[Matter], send: Send, now: datetime) -> None:
    """What is held back, or could not be sent, goes with a later call if it is still a matter then."""
    by_kind: dict[Kind, list[Matter]] = {}
    for matter in matters:
        by_kind.setdefault(matter.kind, []).append(matter)
    for kind, found in by_kind.items():
        with db.transaction():
            if not (new := _due(db, kind, found, now)):
                continue
            # Recorded first, or a database that takes no writes would have it sent at every call.
            rows = [(kind, matter.subject, now) for matter in new]
            db.execute_many("INSERT INTO alerts (kind, subject, sent_at) VALUES %s", rows)
            if not send(kind, _digest(new)):
                db.execute("DELETE FROM alerts WHERE kind = %s AND sent_at = %s", [kind, now])


def _due(db: Database, kind: Kind, found: list[Matter], now: datetime) -> list[Matter]:
    # Tasks that fail together do not queue up behind a slow notifier.
    if not db.value("SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0))", [f"xbook alert {kind}"]):
        return []
    if db.value("SELECT 1 FROM alerts WHERE kind = %s AND sent_at > %s LIMIT 1", [kind, now - QUIET]):
        return []
    subjects = [matter.subject for matter in found]
    told = set(db.column("SELECT subject FROM alerts WHERE kind = %s AND subject = ANY(%s)", [kind, subjects]))
    return [matter for matter in found if matter.subject not in told]


def _digest(matters: list[Matter]) -> str:
    lines = list(dict.fromkeys(matter.line for matter in matters))
    rest = len(lines) - _MOST_LINES
    return "\n".join([*lines[:_MOST_LINES], *([f"And {rest:,} more."] if rest > 0 else [])])
