"""One message's row in `deliveries`. Each change commits at once, since a message cannot be rolled back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from xbook.config.delivery import Channel
from xbook.storage.database import Database

Status = Literal["sending", "sent", "failed", "unknown", "skipped"]

_CHANNEL = "edition = %(edition)s AND channel = %(channel)s AND kind = %(kind)s"
_ROW = f"{_CHANNEL} AND revision = %(revision)s"


@dataclass(frozen=True)
class Entry:
    db: Database
    edition: str
    channel: Channel
    kind: str
    revision: int

    @contextmanager
    def alone(self) -> Iterator[None]:
        """The lock outlasts the commits within it, and ends with the connection if the process dies."""
        key = [f"xbook deliver {self.edition} {self.channel}"]
        self.db.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", key)
        try:
            yield
        finally:
            self.db.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", key)

    @property
    def status(self) -> Status | None:
        status: Status | None = self.db.value(f"SELECT status FROM deliveries WHERE {_ROW}", self._key)
        return status

    @property
    def reached(self) -> list[str]:
        return list(self.db.value(f"SELECT reached FROM deliveries WHERE {_ROW}", self._key) or [])

    @property
    def other_revision_left(self) -> int | None:
        """The latest other revision that readers have, or may have."""
        left = "(status IN ('sending', 'unknown') OR sent_at IS NOT NULL OR reached <> '{}')"
        select = f"SELECT max(revision) FROM deliveries WHERE {_CHANNEL} AND revision <> %(revision)s AND {left}"
        revision: int | None = self.db.value(select, self._key)
        return revision

    def record(self, status: Status, detail: str | None = None) -> None:
        self.db.execute(
            "INSERT INTO deliveries AS stored (edition, channel, kind, revision, status, detail) "
            "VALUES (%(edition)s, %(channel)s, %(kind)s, %(revision)s, %(status)s, %(detail)s) "
            "ON CONFLICT (edition, channel, kind, revision) DO UPDATE SET status = %(status)s, detail = %(detail)s, "
            "sent_at = CASE WHEN %(status)s = 'sent' THEN now() ELSE stored.sent_at END, updated_at = now() "
            "WHERE (stored.status, stored.detail) IS DISTINCT FROM (%(status)s, %(detail)s)",
            self._key | {"status": status, "detail": detail},
        )

    def begin(self, *, afresh: bool) -> None:
        with self.db.transaction():
            self.record("failed", "It was interrupted before it left.")
            self._change("attempts = attempts + 1" + ", reached = '{}'" * afresh)

    def leaving(self) -> None:
        self.record("sending")

    def answered(self, accepted: list[str]) -> None:
        with self.db.transaction():
            self.record("failed", "It was interrupted.")
            self._change("reached = reached || %(accepted)s::text[]", accepted=accepted)

    def _change(self, assignments: str, **values: object) -> None:
        self.db.execute(f"UPDATE deliveries SET {assignments}, updated_at = now() WHERE {_ROW}", self._key | values)

    @property
    def _key(self) -> dict[str, object]:
        return {"edition": self.edition, "channel": self.channel, "kind": self.kind, "revision": self.revision}
