"""Near vectors through pgvector, by the signs of their components.

Signs take a 32nd of the room, so they are quick to index and to scan. They are coarse, so more candidates are
returned than were asked for, and the caller ranks those by their whole vectors.
"""

import logging
from collections.abc import Collection, Sequence

import numpy as np

from xbook.embedding.embedder import Vectors
from xbook.memory.search.index import Document, Scope
from xbook.memory.search.postgres_scope import condition
from xbook.storage.database import Database, query

NO_PGVECTOR = (
    "Search uses keywords only, since the database lacks pgvector 0.8 or later. Install it, have a superuser run "
    "`CREATE EXTENSION vector` (or `ALTER EXTENSION vector UPDATE`), and run `xbook reindex`; "
    "or set search.backend to weaviate."
)

_OVERSAMPLING = 8
_MOST_POSTS_SCANNED = 40_000
_LARGEST_EF_SEARCH = 1000

log = logging.getLogger(__name__)


def enable(db: Database) -> bool:
    if not _pgvector_schema(db):
        db.execute(query("search_enable_pgvector"))
    if not (enabled := bool(_pgvector_schema(db))):
        log.warning(NO_PGVECTOR)
    return enabled


def clear(db: Database) -> None:
    db.execute("DROP TABLE IF EXISTS search_vectors")


def add(db: Database, documents: Sequence[Document]) -> None:
    rows = [
        (document.post_id, document.account_id, document.theme_id, document.posted_at, _signs(document.vector))
        for document in documents
        if document.vector is not None
    ]
    if rows and not _exists(db):
        db.execute(query("search_create_vectors"), {"dimension": len(rows[0][-1])})
    db.execute_many("INSERT INTO search_vectors (post_id, account_id, theme_id, posted_at, signs) VALUES %s", rows)


def remove(db: Database, post_ids: Collection[str]) -> None:
    if _exists(db):
        db.execute("DELETE FROM search_vectors WHERE post_id = ANY(%s)", [list(post_ids)])


def analyse(db: Database) -> None:
    if _exists(db):
        db.execute("ANALYZE search_vectors")


def build_graph_if_due(db: Database, posts: int) -> None:
    """Few posts need no graph, and building one at once is far quicker than growing it."""
    if posts > _MOST_POSTS_SCANNED and _exists(db) and not _exists(db, "search_vectors_graph"):
        db.execute(
            "SET LOCAL maintenance_work_mem = '256MB'; SET LOCAL max_parallel_maintenance_workers = 0;"
            "CREATE INDEX search_vectors_graph ON search_vectors "
            f"USING hnsw (signs {_pgvector_schema(db)}.bit_hamming_ops)"
        )


def nearest(db: Database, vector: Vectors, scope: Scope, count: int) -> list[str]:
    schema = _pgvector_schema(db)
    if not schema or not _exists(db):
        return []
    wanted = _OVERSAMPLING * count
    parameters = vars(scope) | {"signs": _signs(vector), "wanted": wanted, "ef": min(wanted, _LARGEST_EF_SEARCH)}
    rows, distance = f"FROM search_vectors WHERE {condition(scope)}", f"signs OPERATOR({schema}.<~>) %(signs)s::varbit"
    if _exists(db, "search_vectors_graph") and _estimated_posts(db, scope) > _MOST_POSTS_SCANNED:
        found = db.column(
            "SET LOCAL hnsw.ef_search = %(ef)s; SET LOCAL hnsw.iterative_scan = relaxed_order;"
            f"SELECT post_id {rows} ORDER BY {distance} LIMIT %(wanted)s",
            parameters,
        )
        # A walk of the graph can end before it meets the posts of a filter.
        if len(found) == wanted:
            return found
    # Adding zero keeps the planner off the graph.
    return db.column(
        "SET LOCAL max_parallel_workers_per_gather = 0;"
        f"SELECT post_id {rows} ORDER BY ({distance}) + 0, posted_at DESC LIMIT %(wanted)s",
        parameters,
    )


def _estimated_posts(db: Database, scope: Scope) -> int:
    plans = db.value(f"EXPLAIN (FORMAT JSON) SELECT FROM search_vectors WHERE {condition(scope)}", vars(scope))
    return int(plans[0]["Plan"]["Plan Rows"])


def _signs(vector: Vectors) -> str:
    return np.where(vector > 0, ord("1"), ord("0")).astype(np.uint8).tobytes().decode()


def _exists(db: Database, relation: str = "search_vectors") -> bool:
    return bool(db.value("SELECT to_regclass(%s)", [f"xbook_store.{relation}"]))


def _pgvector_schema(db: Database) -> str | None:
    """Quoted for SQL. Version 0.8 is the first that can walk on until a filter is satisfied."""
    schema: str | None = db.value(
        "SELECT extnamespace::regnamespace::text FROM pg_extension "
        "WHERE extname = 'vector' AND extversion !~ '^0[.][0-7][.]'"
    )
    return schema
