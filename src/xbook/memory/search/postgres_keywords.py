"""BM25 over a full-text index, scoring a bounded number of posts however common the words are."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import accumulate, combinations

from xbook.memory.search.index import Document, Match, Scope
from xbook.memory.search.postgres_scope import condition
from xbook.memory.search.terms import is_marked
from xbook.storage.database import Database, query

_SCORED_A_CANDIDATE = 4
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


def matching(db: Database, terms: Sequence[str], scope: Scope, count: int, near: Sequence[str]) -> dict[str, Match]:
    """Scores `near`, every post with a rare term, and the newest of those that hold the common terms."""
    totals = db.row("SELECT posts, length FROM search_totals")
    frequency = dict(db.rows("SELECT term, posts FROM search_terms WHERE term = ANY(%s) ORDER BY 2, 1", [list(terms)]))
    if not frequency or not totals.posts:
        return {}
    most = _SCORED_A_CANDIDATE * count
    rare = [term for term, posts in zip(frequency, accumulate(frequency.values()), strict=True) if posts <= most]
    common = list(frequency)[len(rare) :]
    newest = partial(_newest, db, scope, most)
    score = partial(_scored, db, frequency, totals.posts, totals.length)

    matches = score({*near, *newest(_any_of(rare, 1))})
    if sum(len(match.terms) == len(terms) for match in matches.values()) < count:
        marked = [term for term in common if is_marked(term) and len(common) > 1]
        found = {*newest(_any_of(common, len(common))), *newest(_any_of(marked, 1))}
        # Posts with only some common words are dear to find, and rank high only if they are near in meaning too.
        for size in () if near else (3, 2, 1):
            if size < len(common) and len(found) < count:
                found.update(newest(_any_of(common[:_MOST_TERMS_COMBINED], size)))
        matches |= score(found - matches.keys())
    ranked = sorted(
        matches, key=lambda post_id: (matches[post_id].exactness(terms), matches[post_id].bm25), reverse=True
    )
    return {post_id: matches[post_id] for post_id in (*ranked[:count], *near) if post_id in matches}


def _any_of(terms: Sequence[str], together: int) -> str:
    """A tsquery for the posts that hold that many of the terms. No term holds a quote or a backslash."""
    return " | ".join(" & ".join(f"'{term}'" for term in some) for some in combinations(terms, together))


def _newest(db: Database, scope: Scope, most: int, tsquery: str) -> list[str]:
    if not tsquery:
        return []
    return db.column(
        "SET LOCAL max_parallel_workers_per_gather = 0;"
        f"SELECT post_id FROM search_posts WHERE terms @@ %(query)s::tsquery AND {condition(scope)} "
        "ORDER BY posted_at DESC LIMIT %(most)s",
        vars(scope) | {"query": tsquery, "most": most},
    )


def _scored(
    db: Database, frequency: Mapping[str, int], posts: int, length: int, post_ids: Collection[str]
) -> dict[str, Match]:
    weights = [math.log(1 + (posts - holders + 0.5) / (holders + 0.5)) for holders in frequency.values()]
    parameters = {"ids": list(post_ids), "terms": list(frequency), "weights": weights, "mean_length": length / posts}
    return {row.post_id: Match(row.bm25, frozenset(row.terms)) for row in db.rows(query("search_bm25"), parameters)}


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
    """Positions stand only for repeats."""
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
