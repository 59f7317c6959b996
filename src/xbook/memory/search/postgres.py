"""The Postgres back end: full text for words, and pgvector for meaning."""

from collections.abc import Collection, Sequence

from xbook.embedding.embedder import Vectors
from xbook.memory.search import postgres_keywords, postgres_vectors
from xbook.memory.search.index import Document, Match, Scope
from xbook.storage.database import Database

_FEWEST_POSTS_ANALYSED = 1000


class PostgresIndex:
    def __init__(self, db: Database) -> None:
        self._db = db

    def exists(self) -> bool:
        return True

    def enable_vectors(self) -> bool:
        return postgres_vectors.enable(self._db)

    def clear(self) -> None:
        postgres_keywords.clear(self._db)
        postgres_vectors.clear(self._db)

    def put(self, documents: Sequence[Document]) -> None:
        self.remove([document.post_id for document in documents])
        postgres_keywords.add(self._db, documents)
        postgres_vectors.add(self._db, documents)

    def remove(self, post_ids: Collection[str]) -> None:
        postgres_keywords.remove(self._db, post_ids)
        postgres_vectors.remove(self._db, post_ids)

    def settle(self) -> None:
        posts = self._db.value("SELECT posts FROM search_totals")
        analysed = self._db.value("SELECT reltuples FROM pg_class WHERE oid = 'search_posts'::regclass")
        # The embedded Postgres seldom runs for long enough to analyse a table by itself.
        if posts > max(2 * analysed, _FEWEST_POSTS_ANALYSED):
            self._db.execute("ANALYZE search_posts")
            postgres_vectors.analyse(self._db)
        postgres_vectors.build_graph_if_due(self._db, posts)

    def nearest(self, vector: Vectors, scope: Scope, count: int) -> list[str]:
        return postgres_vectors.nearest(self._db, vector, scope, count)

    def matching(self, terms: Sequence[str], scope: Scope, count: int, near: Sequence[str]) -> dict[str, Match]:
        return postgres_keywords.matching(self._db, terms, scope, count, near)
