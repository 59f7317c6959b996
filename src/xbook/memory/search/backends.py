"""Opens the configured back end, and says how its index was built."""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from xbook.config.settings import Config
from xbook.memory.search.index import Index
from xbook.memory.search.postgres import PostgresIndex
from xbook.memory.search.weaviate_index import weaviate_index
from xbook.storage.database import Database
from xbook.storage.store import Store

POSTGRES = "Postgres"

# Raise it when terms or stored fields change, and every index rebuilds itself.
_FORMAT = 1


class Build(NamedTuple):
    place: str
    model: str | None
    """None for an index without vectors."""
    format: int = _FORMAT


def current_build(db: Database) -> Build | None:
    row = db.row("SELECT place, model, format FROM search_index")
    return Build(*row) if row else None


def is_behind(db: Database) -> bool:
    # Through the index, since the table itself is mostly dead rows.
    return db.value("SELECT min(change_id) FROM search_backlog") is not None


def place_of(config: Config) -> str:
    if config.search.backend == "postgres":
        return POSTGRES
    return f"the Weaviate collection {config.search.collection_of(config.name)}"


def open_index(store: Store, config: Config) -> AbstractContextManager[Index]:
    if config.search.backend == "postgres":
        return nullcontext(PostgresIndex(store.db))
    return weaviate_index(store.endpoint("weaviate"), config.search, config.search.collection_of(config.name))
