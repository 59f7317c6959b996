"""Connections for tasks that run one after another in a process.

A new Postgres backend must first read the catalogue, which takes longer than most tasks' own statements.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psycopg2

from xbook.storage.database import Database


class KeptConnections:
    def __init__(self) -> None:
        self._idle: dict[str, list[Database]] = {}

    @contextmanager
    def open(self, connection: Mapping[str, Any]) -> Iterator[Database]:
        """Each user finds a clean session. A connection that was lost, or whose user failed, is not used again."""
        idle = self._idle.setdefault(repr(connection), [])
        db = _revived(idle) or Database(connection)
        with ExitStack() as unless_kept:
            unless_kept.callback(db.close)
            yield db
            # The user's work is done, so a server that stops just now is no failure of it.
            with suppress(psycopg2.Error):
                db.execute("DISCARD ALL")
                idle.append(db)
                unless_kept.pop_all()


def _revived(idle: list[Database]) -> Database | None:
    while idle:
        db = idle.pop()
        with suppress(psycopg2.Error):
            db.set_up_session()
            return db
        db.close()
    return None
