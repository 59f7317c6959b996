"""How far an account's fetch has come, with the posts so far, so that no page is paid for twice."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal

from xbook.config.accounts import Account
from xbook.memory.tombstones import load_tombstones
from xbook.posts import Embedded, Post, Status, handle_key
from xbook.sources.fetching.failures import ComeBackLater
from xbook.sources.fetching.network import TimelinePage
from xbook.storage.database import Database
from xbook.storage.writes import upsert

_KEY = "edition = %(edition)s AND handle_key = %(handle_key)s"


@dataclass(frozen=True)
class Progress:
    """Columns of `fetches`, where they are described."""

    network: str
    run_id: str
    network_id: str | None
    cursor: str | None
    finished: bool
    closed: bool
    gap: str | None
    turn: str | None
    deadline: datetime | None


class Checkpoint:
    def __init__(self, db: Database, edition: str, account: Account) -> None:
        self._db, self._account = db, account
        self._key = {"edition": edition, "handle_key": handle_key(account.handle)}

    def progress(self) -> Progress | None:
        columns = ", ".join(field.name for field in fields(Progress))
        row = self._db.row(f"SELECT {columns} FROM fetches WHERE {_KEY}", self._key)
        return Progress(*row) if row else None

    def pages_read(self) -> int:
        return int(self._db.value(f"SELECT pages FROM fetches WHERE {_KEY}", self._key))

    def posts(self) -> list[Post]:
        """Oldest first."""
        bodies = self._db.column(f"SELECT body FROM fetched_posts WHERE {_KEY}", self._key)
        return sorted(map(Post.model_validate_json, bodies), key=lambda post: post.order)

    def start_over(self, run_id: str) -> None:
        account = self._account
        row = {"handle": account.handle, "network": account.network, "run_id": run_id}
        with self._db.transaction():
            self._db.execute(f"DELETE FROM fetches WHERE {_KEY}", self._key)
            upsert(self._db, "fetches", list(self._key), [self._key | row])

    def set_network_id(self, network_id: str | None) -> None:
        self._set(network_id=network_id)

    def set_deadline(self, turn: str, deadline: datetime) -> None:
        self._set(turn=turn, deadline=deadline)

    def save_page(self, page: TimelinePage) -> None:
        with self._db.transaction():
            # Pages run from new to old, so a post that is here already is the later edit.
            seen = set(self._db.column(f"SELECT post_id FROM fetched_posts WHERE {_KEY}", self._key))
            self.save_posts([post for post in page.posts if post.post_id not in seen])
            self._db.execute(
                "UPDATE fetches SET cursor = %(cursor)s, finished = %(cursor)s IS NULL, pages = pages + 1, "
                f"gap = coalesce(gap, %(gap)s), posts = (SELECT count(*) FROM fetched_posts WHERE {_KEY}) WHERE {_KEY}",
                self._key | {"cursor": page.cursor, "gap": page.gap},
            )
            self.record("fetching")

    def save_posts(self, posts: Sequence[Post]) -> None:
        rows = {
            post.post_id: self._key
            | {
                "post_id": post.post_id,
                "body": post.model_dump_json(),
                "post_ids": [post.post_id, *_ids_in(post.embedded), *_ids_in(post.parent)],
            }
            for post in load_tombstones(self._db).cleaned_posts(posts)
        }
        upsert(self._db, "fetched_posts", [*self._key, "post_id"], list(rows.values()))

    def record(
        self,
        status: Status | Literal["fetching", "waiting"],
        reason: str | None = None,
        wait: ComeBackLater | None = None,
    ) -> None:
        self._set(status=status, reason=reason, retry_at=wait and wait.at, wait_seconds=wait and wait.wait_seconds)

    def close(self) -> None:
        """For when the raw file holds all that can be had."""
        with self._db.transaction():
            self._db.execute(f"DELETE FROM fetched_posts WHERE {_KEY}", self._key)
            self._set(closed=True)

    def rewind(self) -> None:
        """Drops what was read, and leaves the fetch open for another turn."""
        with self._db.transaction():
            self._db.execute(f"DELETE FROM fetched_posts WHERE {_KEY}", self._key)
            self._set(cursor=None, finished=False, gap=None, pages=0, posts=0)

    def _set(self, **values: object) -> None:
        assignments = "".join(f"{column} = %({column})s, " for column in values)
        self._db.execute(f"UPDATE fetches SET {assignments}updated_at = now() WHERE {_KEY}", self._key | values)


def expire(db: Database, editions: Collection[str]) -> None:
    """Removes the posts and profiles that fetching kept for these editions. Statuses and costs stay."""
    chosen = [list(editions)]
    with db.transaction():
        for table in ("fetched_posts", "profile_lookups", "list_readings"):
            db.execute(f"DELETE FROM {table} WHERE edition = ANY(%s)", chosen)
        # An unfinished fetch has lost its pages, so it must not resume after them.
        db.execute("UPDATE fetches SET closed = true, cursor = NULL WHERE edition = ANY(%s)", chosen)


def _ids_in(embedded: Embedded | None) -> Iterator[str]:
    while embedded:
        if embedded.post_id:
            yield embedded.post_id
        embedded = embedded.quoted
