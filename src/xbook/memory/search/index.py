"""What a back end does. It finds candidates; terms and the final ranking are the same for all."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from xbook.embedding.embedder import Vectors


@dataclass(frozen=True)
class Document:
    post_id: str
    account_id: int
    theme_id: int | None
    posted_at: datetime
    terms: Sequence[str]
    vector: Vectors | None


@dataclass(frozen=True)
class Scope:
    """Filters, as ids. An empty list filters nothing."""

    account_ids: list[int]
    theme_ids: list[int]
    since: datetime | None
    until: datetime | None


class Match(NamedTuple):
    bm25: float
    terms: frozenset[str]
    """Those of the query that the post holds."""


class Index(Protocol):
    def exists(self) -> bool: ...

    def enable_vectors(self) -> bool:
        """False, after a warning, where only keywords can be searched."""

    def clear(self) -> None:
        """Leaves an empty index, for vectors of any dimension."""

    def put(self, documents: Sequence[Document]) -> None:
        """Adds or replaces."""

    def remove(self, post_ids: Collection[str]) -> None: ...

    def settle(self) -> None:
        """Called once the last of a series of changes is in."""

    def nearest(self, vector: Vectors, scope: Scope, count: int) -> list[str]:
        """Post ids in any order, likely to include the `count` nearest."""

    def matching(self, terms: Sequence[str], scope: Scope, count: int, also: Sequence[str]) -> dict[str, Match]:
        """By post id: the best `count` posts, and those of `also` that hold a term."""
