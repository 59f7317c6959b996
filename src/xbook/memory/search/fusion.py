"""One score from a post's words and its meaning.

Scores are blended, not ranks: a rank hides whether the best keyword match is a good one or merely the best.
"""

from collections.abc import Collection, Mapping

from xbook.memory.search.index import Match

# Small, so that words reorder posts of similar meaning and do not overturn a clear lead.
_KEYWORD_SHARE = 0.15
_NO_MATCH = Match(0.0, frozenset())


def fused(terms: Collection[str], matches: Mapping[str, Match], cosines: Mapping[str, float]) -> dict[str, float]:
    """A score for each post of `cosines`, in its order.

    The blend is at most 1. An embedding knows nothing of a handle or a rare name, so exact matches go above it.
    """
    best = max((match.bm25 for match in matches.values()), default=0.0) or 1.0
    scores = {}
    for post_id, cosine in cosines.items():
        match = matches.get(post_id, _NO_MATCH)
        blend = _KEYWORD_SHARE * match.bm25 / best + (1 - _KEYWORD_SHARE) * max(cosine, 0.0)
        scores[post_id] = blend + match.exactness(terms)
    return scores
