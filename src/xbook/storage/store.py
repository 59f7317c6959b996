"""All that a task reads and writes."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg2

from xbook import resources
from xbook.errors import TransientError
from xbook.storage.artifacts import Artifacts
from xbook.storage.database import Database


@dataclass(frozen=True)
class Store:
    db: Database
    artifacts: Artifacts


@contextmanager
def open_store(connection: Mapping[str, Any]) -> Iterator[Store]:
    """`connection` holds the arguments of psycopg2.connect."""
    try:
        with closing(Database(connection)) as db:
            yield Store(db, Artifacts(resources.home()))
    except (psycopg2.OperationalError, psycopg2.InterfaceError) as error:
        raise TransientError(f"Postgres failed: {str(error).strip()}\nCheck it, then run again.") from error
