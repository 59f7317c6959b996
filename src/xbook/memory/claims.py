"""Claims, and the observations that a post is for or against one."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from xbook.config.settings import Claim
from xbook.embedding.text import plain_text, text_hash
from xbook.posts import Post, Side
from xbook.storage.database import Database
from xbook.storage.writes import Scope, believe, upsert

Source = Literal["examples", "model", "reviewer"]

_COLUMNS = (
    "post_id",
    "claim_id",
    "source",
    "judged_by",
    "stance",
    "confidence",
    "account_id",
    "posted_at",
    "text_key",
)


def claim_id_of(claim: Claim) -> str:
    return claim.id or f"claim-{hashlib.sha256(claim.text.encode()).hexdigest()[:12]}"


def save_configured_claims(db: Database, claims: Iterable[Claim]) -> None:
    rows = [{"claim_id": claim_id_of(claim), "text": claim.text, "origin": "config"} for claim in claims]
    upsert(db, "claims", ["claim_id"], rows)


def observe_stances(
    db: Database,
    *,
    claim_id: str,
    source: Source,
    judged_by: str,
    account_id: int,
    posts: Collection[Post],
    found: Mapping[str, tuple[Side | Literal["none"], float]],
) -> None:
    """Replaces what `source` said of these posts. `found` gives a stance and a confidence by post id."""
    rows = [
        (
            post.post_id,
            claim_id,
            source,
            judged_by,
            *found[post.post_id],
            account_id,
            post.posted_at,
            _text_key(post),
        )
        for post in posts
        if post.post_id in found
    ]
    condition = "claim_id = %s AND source = %s AND post_id = ANY(%s)"
    scope = Scope("post_stances", _COLUMNS, condition, [claim_id, source, [post.post_id for post in posts]])
    with db.transaction(lock=f"account {account_id}"):
        believe(db, scope, rows)


def _text_key(post: Post) -> str:
    return text_hash(plain_text(post.text).lower())
