"""BM25 over a full-text index, scoring a bounded number of posts however common the words are."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations

from xbook.memory.search.index import Document, Match, Scope
from xbook.memory.search.postgres_scope import condition
from xbook.storage.database import Database, query

_SCORED_A_CANDIDATE = 6
_MOST_TERMS_COMBINED = 8
_MOST_REPEATS = 20
_LARGEST_TSVECTOR_BYTES = 1_000_000


def clear(db: Database) -> None:
    db.execute("TRUNCATE search_posts, search_terms; UPDATE search_totals SET posts = 0, length = 0")


def add(db: Database, documents: Sequence[Document]) -> None:
    counted = [(document, _counted(document.terms)) for document in documents]
    db.execute_many(
        "INSERT INTO search_posts (post_id, account_id, theme_id, posted_at, length, terms) VALUES %s",
        [
            (entry.post_id, entry.account_id, entry.theme_id, entry.posted_at, len(entry.terms), _tsvector(counts))
            for entry, counts in counted
        ],
    )
    _tally(db, [(len(document.terms), counts) for document, counts in counted], +1)


def remove(db: Database, post_ids: Collection[str]) -> None:
    delete = "DELETE FROM search_posts WHERE post_id = ANY(%s) RETURNING length, tsvector_to_array(terms)"
    _tally(db, db.rows(delete, [list(post_ids)]), -1)


def matching(db: Database, terms: Sequence[str], scope: Scope, count: int, also: Sequence[str]) -> dict[str, Match]:
    totals = db.row("SELECT posts, length FROM search_totals")
    frequency = dict(db.rows("SELECT term, posts FROM search_terms WHERE term = ANY(%s) ORDER BY 2, 1", [list(terms)]))
    if not frequency or not totals.posts:
        return {}
    weights = {term: math.log(1 + (totals.posts - posts + 0.5) / (posts + 0.5)) for term, posts in frequency.items()}
    most = _SCORED_A_CANDIDATE * count
    candidates: set[str] = set()
    for tsquery in _widening_queries(frequency, most):
        candidates.update(
            db.column(
                f"SELECT post_id FROM search_posts WHERE terms @@ %(query)s::tsquery AND {condition(scope)} "
                "ORDER BY posted_at DESC LIMIT %(most)s",
                vars(scope) | {"query": tsquery, "most": most},
            )
        )
        if len(candidates) >= count:
            break
    rows = db.rows(
        query("search_bm25"),
        {
            "ids": [*candidates, *also],
            "terms": list(weights),
            "weights": list(weights.values()),
            "mean_length": totals.length / totals.posts,
            "wanted": len(terms),
        },
    )
    kept = set(also)
    return {
        row.post_id: Match(row.bm25, frozenset(row.terms))
        for rank, row in enumerate(rows)
        if rank < count or row.post_id in kept
    }


def _widening_queries(frequency: Mapping[str, int], most: int) -> Iterator[str]:
    """From posts with every term to posts with any. `frequency` lists the rarest term first."""
    terms = [f"'{term}'" for term in frequency]
    if sum(frequency.values()) > most and len(terms) > 1:
        rare, posts = [], 0
        for term, holders in zip(terms, frequency.values(), strict=True):
            if (posts := posts + holders) <= most:
                rare.append(term)
        common = terms[len(rare) :][:_MOST_TERMS_COMBINED]
        yield " | ".join([*rare, " & ".join(common)])
        for size in (3, 2):
            if size < len(common):
                yield " | ".join(" & ".join(some) for some in combinations(common, size))
    yield " | ".join(terms)


def _counted(terms: Sequence[str]) -> dict[str, int]:
    """As many as a tsvector holds, which is all of them for any but the longest posts in unspaced scripts."""
    counts, size = {}, 0
    for term, repeats in Counter(terms).items():
        repeats = min(repeats, _MOST_REPEATS)
        if (size := size + len(term.encode()) + 3 + 2 * repeats) > _LARGEST_TSVECTOR_BYTES:
            break
        counts[term] = repeats
    return counts


def _tsvector(counts: Mapping[str, int]) -> str:
    """Positions stand only for repeats. No term holds a quote or a backslash."""
    return " ".join(f"'{term}':{','.join(map(str, range(1, repeats + 1)))}" for term, repeats in counts.items())


def _tally(db: Database, posts: Sequence[tuple[int, Collection[str]]], sign: int) -> None:
    """`posts` are the length and the distinct terms of each post that came or went."""
    if not posts:
        return
    holders = Counter(term for _, terms in posts for term in terms)
    db.execute(
        query("search_tally"),
        {
            "terms": list(holders),
            "changes": [sign * number for number in holders.values()],
            "posts": sign * len(posts),
            "length": sign * sum(length for length, _ in posts),
        },
    )
