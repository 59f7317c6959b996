"""Counts what X bills, and keeps all of an edition's tasks together under its ceiling."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from xbook.config.networks import XSource
from xbook.sources.fetching.failures import ComeBackLater, LimitReached
from xbook.sources.fetching.pace import Pace
from xbook.sources.rows import Row, object_in, objects_in
from xbook.storage.database import Database

_WAIT_FOR_OTHERS = timedelta(seconds=1)

# A killed task's reservation lapses with its connection. Outside an edition the ceiling is for each UTC day.
_SPENT = """
SELECT coalesce(sum(posts) FILTER (WHERE reserved_by IS NULL), 0) AS read,
    coalesce(sum(posts) FILTER (
        WHERE reserved_by IN (SELECT pid FROM pg_stat_activity) AND updated_at > now() - interval '10 minutes'
    ), 0) AS reserved
FROM source_reads WHERE edition = %s AND (edition <> '' OR updated_at >= date_trunc('day', now()))
"""


@dataclass(frozen=True)
class PageSize:
    least: int
    wanted: int
    posts_each: int = 1
    """The most that one result can be billed as, with the posts that it refers to."""


@dataclass(frozen=True)
class Reservation:
    read_id: int
    results: int


class Meter:
    def __init__(self, db: Database, settings: XSource, edition: str, pace: Pace) -> None:
        self._db, self._settings, self._edition, self._pace = db, settings, edition, pace

    @contextmanager
    def reserved(self, operation: str, size: PageSize) -> Iterator[Reservation]:
        """Room under the ceiling for one request, given back unless it is settled."""
        while (reservation := self._reserve(operation, size)) is None:
            now = self._pace.clock.now()
            self._pace.wait(ComeBackLater("Other tasks hold the rest of the ceiling.", now + _WAIT_FOR_OTHERS, now))
        try:
            yield reservation
        finally:
            unsettled = "DELETE FROM source_reads WHERE read_id = %s AND reserved_by IS NOT NULL"
            self._db.execute(unsettled, [reservation.read_id])

    def settle(self, reservation: Reservation, body: Row) -> None:
        """X does not say whether `includes` are billed, so they are counted."""
        included, data = object_in(body, "includes"), objects_in(body, "data")
        own_posts = sum("text" in item for item in data)
        posts = own_posts + len(objects_in(included, "tweets", "posts"))
        users = len(data) - own_posts + len(objects_in(included, "users"))
        cost = posts * Decimal(str(self._settings.price_per_post)) + users * Decimal(str(self._settings.price_per_user))
        self._db.execute(
            "UPDATE source_reads SET (posts, users, cost_usd, reserved_by, updated_at) = (%s, %s, %s, NULL, now()) "
            "WHERE read_id = %s",
            [posts, users, cost, reservation.read_id],
        )

    def _reserve(self, operation: str, size: PageSize) -> Reservation | None:
        ceiling, results = self._settings.max_posts_per_edition, size.wanted
        with self._db.transaction(lock=f"ceiling {self._edition}"):
            if size.posts_each:
                spent = self._db.row(_SPENT, [self._edition])
                if ceiling - spent.read < size.least * size.posts_each:
                    raise LimitReached(
                        f"The ceiling of {ceiling:,} posts read from X leaves no room for another page. "
                        "Raise source.x.max_posts_per_edition to read more."
                    )
                results = min(results, (ceiling - spent.read - spent.reserved) // size.posts_each)
                if results < size.least:
                    return None
            read_id = self._db.value(
                "INSERT INTO source_reads (edition, operation, posts, reserved_by) "
                "VALUES (%s, %s, %s, pg_backend_pid()) RETURNING read_id",
                [self._edition, operation, results * size.posts_each],
            )
        return Reservation(read_id, results)
