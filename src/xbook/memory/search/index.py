"""What a back end does. It finds candidates; terms and the final ranking are the same for all."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from xbook.embedding.embedder import Vectors
from xbook.memory.search.terms import is_marked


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

    def exactness(self, wanted: Collection[str]) -> int:
        """1 for holding every term, and 1 for holding a handle or hashtag that was asked for."""
        return (0 < len(self.terms) == len(wanted)) + any(map(is_marked, self.terms))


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

    def matching(self, terms: Sequence[str], scope: Scope, count: int, near: Sequence[str]) -> dict[str, Match]:
        """By post id: those of `near` that hold a term, and about `count` good matches besides."""
