"""Which claims say the same thing.

A wrong merge invents changes of mind, and a claim embeds much like its opposite. So closeness alone never
merges two claims: they must be worded alike, or the same posts must have taken the same side on both.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

from xbook.memory.vectors import stored_model, vectors_for
from xbook.storage.database import Database, query

_MIN_SHARED_POSTS = 3
_MIN_SHARE_OF_POSTS = 0.8
# With MiniLM, "should be regulated" is at 0.98 from "need to be regulated", and at 0.85 from "should be banned".
_MIN_COSINE = 0.95

_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+|(?<!\w)-(?=\d)|[^\w\s.,;:!?'\"“”()-]")
_SPELLED_OUT = {"can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not", "ought to": "should"}
_CONTRACTION = re.compile("|".join(_SPELLED_OUT))
_NEGATIONS = frozenset({"not", "no", "never", "none", "neither", "nor", "without", "non", "anti", "against"})

# Configured claims first, then by their first post, which does not depend on the order of arrival.
_CLAIMS_BY_SENIORITY = """
SELECT claim_id, text, origin, count(post_id) AS posts FROM claims LEFT JOIN standing_observations USING (claim_id)
WHERE merged_into IS NULL GROUP BY claim_id ORDER BY origin <> 'config', min(posted_at), claim_id
"""


@dataclass(frozen=True)
class _Claim:
    claim_id: str
    text: str
    posts: int
    seniority: int


def find_duplicate_claims(db: Database, model: str) -> dict[str, str]:
    """For each duplicate, its survivor. A configured claim is never a duplicate, and neither is a survivor."""
    alike: dict[str, dict[str, int]] = defaultdict(dict)
    opposed: dict[str, set[str]] = defaultdict(set)
    for pair in db.rows(query("claims_sharing_posts")):
        alike[pair.claim_a][pair.claim_b] = alike[pair.claim_b][pair.claim_a] = pair.alike
        if pair.opposed:
            opposed[pair.claim_a].add(pair.claim_b)
            opposed[pair.claim_b].add(pair.claim_a)
    model = stored_model(db) or model
    kept: dict[str, _Claim] = {}
    worded: dict[tuple[str, ...], _Claim] = {}
    survivors: dict[str, str] = {}
    for seniority, row in enumerate(db.rows(_CLAIMS_BY_SENIORITY)):
        claim, words = _Claim(row.claim_id, row.text, row.posts, seniority), _words(row.text)
        matches = [worded[words]] if words in worded else []
        matches += [
            kept[other]
            for other, shared in alike[claim.claim_id].items()
            if row.origin != "config" and other in kept and _is_rewording(db, model, claim, kept[other], shared)
        ]
        contrary = {survivors.get(other, other) for other in opposed[claim.claim_id]}
        matches = [match for match in matches if match.claim_id not in contrary]
        if matches and row.origin != "config":
            survivors[claim.claim_id] = min(matches, key=lambda match: match.seniority).claim_id
        else:
            kept[claim.claim_id] = claim
            worded.setdefault(words, claim)
    return survivors


def _is_rewording(db: Database, model: str, claim: _Claim, other: _Claim, shared_posts: int) -> bool:
    if shared_posts < max(_MIN_SHARED_POSTS, _MIN_SHARE_OF_POSTS * min(claim.posts, other.posts)):
        return False
    if _decisive_words(claim.text) != _decisive_words(other.text):
        return False
    first, second = vectors_for(db, model, [claim.text, other.text])
    return float(first @ second) >= _MIN_COSINE


def _words(text: str) -> tuple[str, ...]:
    """In order, less case, punctuation and "the". "A" stays, since it may name a plan or an option."""
    plain = _CONTRACTION.sub(lambda found: _SPELLED_OUT[found[0]], text.casefold().replace("’", "'"))
    return tuple(word for word in _TOKEN.findall(plain) if word != "the")


def _decisive_words(text: str) -> list[str]:
    """Negations, numbers and symbols, to which an embedding is nearly blind."""
    return [word for word in _words(text) if word in _NEGATIONS or not word.isalpha()]
