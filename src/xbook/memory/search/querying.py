"""One search: candidates from the index, ranked by their words and their meaning."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from xbook.config.settings import Config
from xbook.embedding.embedder import Vectors, embedder_for
from xbook.embedding.text import plain_text
from xbook.errors import InputError, XbookError
from xbook.memory.search.backends import current_build, is_behind, open_index, place_of
from xbook.memory.search.fusion import fused
from xbook.memory.search.index import Scope
from xbook.memory.search.postgres_vectors import NO_PGVECTOR
from xbook.memory.search.terms import query_terms
from xbook.memory.vectors import unpacked
from xbook.posts import handle_key, storable
from xbook.storage.database import Database, query
from xbook.storage.store import Store

MOST_HITS = 1000
_FEWEST_CANDIDATES = 50
_LONGEST_QUERY = 4000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Filters:
    handles: Collection[str] = ()
    """Posts by any of these accounts."""
    theme_id: int | None = None
    since: datetime | None = None
    until: datetime | None = None
    """Excluded."""


class Hit(NamedTuple):
    post_id: str
    score: float


_UNFILTERED = Filters()


def search(store: Store, config: Config, words: str, filters: Filters = _UNFILTERED, limit: int = 10) -> list[Hit]:
    """Best first. It writes nothing, and `words` holds no operators."""
    if not 1 <= limit <= MOST_HITS:
        raise InputError(f"A search returns from 1 to {MOST_HITS:,} posts, not {limit:,}. Change the limit.")
    db, words = store.db, storable(words[:_LONGEST_QUERY], " ")
    build = current_build(db)
    if build and build.place != place_of(config):
        raise InputError(
            f"The search index is in {build.place}, but the config names {place_of(config)}. "
            "Use the config that made the editions, or run `xbook reindex` to move the index."
        )
    if is_behind(db):
        log.warning("The search index is behind the posts. The next edition or `xbook reindex` catches it up.")
    scope = _scope(db, filters)
    if build is None or scope is None:
        return []
    if build.model is None:
        log.warning(NO_PGVECTOR)
    terms, subject = query_terms(db, words), plain_text(words)
    vector = embedder_for(build.model).embed([subject])[0] if build.model and subject else None
    count = max(2 * limit, _FEWEST_CANDIDATES)
    with open_index(store, config) as index:
        if not index.exists():
            raise XbookError(f"The search index is gone from {build.place}. Run `xbook reindex`.")
        near = [] if vector is None else index.nearest(vector, scope, count)
        matches = index.matching(terms, scope, count, near) if terms else {}
    scores = fused(terms, matches, _cosines(db, {*near, *matches}, build.model, vector))
    return [Hit(*entry) for entry in sorted(scores.items(), key=lambda entry: -entry[1])[:limit]]


def _scope(db: Database, filters: Filters) -> Scope | None:
    """None where an account or theme filter names nothing that exists."""
    accounts, themes = [], []
    if filters.handles:
        keys = [handle_key(storable(handle, " ").strip()) for handle in filters.handles]
        accounts = db.column("SELECT account_id FROM accounts WHERE lower(handle) = ANY(%s)", [keys])
        if not accounts:
            return None
    if filters.theme_id is not None:
        # Resolved here, so that a merge takes effect at once and rewrites nothing in the index.
        themes = db.column(query("search_merged_themes"), [filters.theme_id])
        if not themes:
            return None
    return Scope(accounts, themes, filters.since, filters.until)


def _cosines(db: Database, post_ids: Collection[str], model: str | None, vector: Vectors | None) -> dict[str, float]:
    """Newest first, which settles ties. Posts that lost their text since they were indexed drop out."""
    rows = db.rows(query("search_candidates"), {"ids": list(post_ids), "model": None if vector is None else model})
    return {
        row.post_id: 0.0 if row.vector is None or vector is None else float(unpacked(row.vector) @ vector)
        for row in rows
    }
