"""One score from a post's words and its meaning."""

from collections.abc import Mapping

from xbook.memory.search.index import Match

_KEYWORD_SHARE = 0.2
_NO_MATCH = Match(0.0, has_every_term=False)


def fused(matches: Mapping[str, Match], cosines: Mapping[str, float]) -> dict[str, float]:
    """A score for each post of `cosines`, in its order."""
    best = max((match.bm25 for match in matches.values()), default=0.0) or 1.0
    scores = {}
    for post_id, cosine in cosines.items():
        match = matches.get(post_id, _NO_MATCH)
        blend = _KEYWORD_SHARE * match.bm25 / best + (1 - _KEYWORD_SHARE) * max(cosine, 0.0)
        scores[post_id] = blend + match.has_every_term
    return scores
