"""The Weaviate back end. Importing its client takes seconds, so nothing does before it is used."""

from __future__ import annotations

import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from xbook.config.search import Search
from xbook.embedding.embedder import Vectors
from xbook.errors import TransientError
from xbook.memory.search.index import Document, Match, Scope
from xbook.memory.search.terms import is_marked
from xbook.memory.search.weaviate_connection import weaviate_client
from xbook.storage.endpoints import Endpoint

if TYPE_CHECKING:
    from weaviate import WeaviateClient
    from weaviate.classes.query import FilterReturn

# Weaviate compares dates as 64-bit nanoseconds.
_EARLIEST, _LATEST = datetime(1700, 1, 1, tzinfo=UTC), datetime(2250, 1, 1, tzinfo=UTC)


@contextmanager
def weaviate_index(endpoint: Endpoint, settings: Search, collection: str) -> Iterator[WeaviateIndex]:
    with weaviate_client(endpoint, settings) as client:
        yield WeaviateIndex(client, collection)


class WeaviateIndex:
    def __init__(self, client: WeaviateClient, name: str) -> None:
        self._collections, self._name = client.collections, name
        self._posts = client.collections.use(name)

    def exists(self) -> bool:
        return self._collections.exists(self._name)

    def enable_vectors(self) -> bool:
        return True

    def clear(self) -> None:
        from weaviate.classes.config import Configure, DataType, Property, StopwordsPreset, Tokenization

        self._collections.delete(self._name)
        self._collections.create(
            self._name,
            description="xbook's search index. `xbook reindex` rebuilds it from Postgres.",
            vector_config=Configure.Vectors.self_provided(),
            inverted_index_config=Configure.inverted_index(stopwords_preset=StopwordsPreset.NONE),
            properties=[
                # Split into words, one id would match others in a filter, and so in a delete.
                Property(name="post_id", data_type=DataType.TEXT, tokenization=Tokenization.FIELD),
                Property(name="terms", data_type=DataType.TEXT, tokenization=Tokenization.WHITESPACE),
                Property(name="account_id", data_type=DataType.INT),
                Property(name="theme_id", data_type=DataType.INT),
                Property(name="posted_at", data_type=DataType.DATE, index_range_filters=True),
            ],
        )

    def put(self, documents: Sequence[Document]) -> None:
        from weaviate.classes.data import DataObject

        if not documents:
            return
        objects = [
            DataObject(
                properties=_properties(document),
                uuid=uuid.uuid5(uuid.NAMESPACE_URL, document.post_id),
                vector=None if document.vector is None else {"default": document.vector.tolist()},
            )
            for document in documents
        ]
        # A batch succeeds even where some of its objects failed.
        if errors := self._posts.data.insert_many(objects).errors:
            position, error = min(errors.items())
            raise TransientError(
                f"Weaviate refused {len(errors)} of {len(objects)} posts, {documents[position].post_id} among them: "
                f"{error.message}. Check its log; they will be sent again."
            )

    def remove(self, post_ids: Collection[str]) -> None:
        # One delete takes at most 10,000 objects, or fewer where the server is set up so, and does not say so.
        while post_ids:
            outcome = self._posts.data.delete_many(_among(post_ids))
            if outcome.failed:
                raise TransientError(f"Weaviate failed to delete {outcome.failed} posts. Check its log.")
            if not outcome.successful:
                return

    def settle(self) -> None:
        """Weaviate looks after its own indexes."""

    def nearest(self, vector: Vectors, scope: Scope, count: int) -> list[str]:
        found = self._posts.query.near_vector(
            vector.tolist(), filters=_within(scope), limit=count, return_properties=["post_id"]
        )
        return [str(entry.properties["post_id"]) for entry in found.objects]

    def matching(self, terms: Sequence[str], scope: Scope, count: int, near: Sequence[str]) -> dict[str, Match]:
        matches = self._bm25(terms, _within(scope), count)
        if len(terms) > 1:
            matches |= self._bm25(terms, _within(scope), count, every_term=True)
            if marked := [term for term in terms if is_marked(term)]:
                near = [*near, *self._bm25(marked, _within(scope), count)]
        if unscored := [post_id for post_id in near if post_id not in matches]:
            matches |= self._bm25(terms, _among(unscored), len(unscored))
        return matches

    def _bm25(
        self, terms: Sequence[str], filters: FilterReturn | None, limit: int, every_term: bool = False
    ) -> dict[str, Match]:
        from weaviate.classes.query import BM25Operator, MetadataQuery

        found = self._posts.query.bm25(
            " ".join(terms),
            query_properties=["terms"],
            operator=BM25Operator.and_() if every_term else None,
            filters=filters,
            limit=limit,
            return_properties=["post_id", "terms"],
            return_metadata=MetadataQuery(score=True),
        )
        return {
            str(entry.properties["post_id"]): Match(
                entry.metadata.score or 0.0, frozenset(terms).intersection(str(entry.properties["terms"]).split())
            )
            for entry in found.objects
        }


def _properties(document: Document) -> dict[str, Any]:
    theme = {} if document.theme_id is None else {"theme_id": document.theme_id}
    return theme | {
        "post_id": document.post_id,
        "terms": " ".join(document.terms),
        "account_id": document.account_id,
        "posted_at": document.posted_at,
    }


def _among(post_ids: Collection[str]) -> FilterReturn:
    from weaviate.classes.query import Filter

    return Filter.by_property("post_id").contains_any(sorted(post_ids))


def _within(scope: Scope) -> FilterReturn | None:
    from weaviate.classes.query import Filter

    ids = {"account_id": scope.account_ids, "theme_id": scope.theme_ids}
    parts = [Filter.by_property(name).contains_any(values) for name, values in ids.items() if values]
    if scope.since:
        parts.append(Filter.by_property("posted_at").greater_or_equal(_comparable(scope.since)))
    if scope.until:
        parts.append(Filter.by_property("posted_at").less_than(_comparable(scope.until)))
    return Filter.all_of(parts) if parts else None


def _comparable(moment: datetime) -> datetime:
    return min(max(moment, _EARLIEST), _LATEST).astimezone(UTC)
