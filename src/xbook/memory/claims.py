"""Claims, and the observations that a post is for or against one."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from xbook.config.calendar import Window
from xbook.config.settings import Claim, Config
from xbook.embedding.text import plain_text, text_hash
from xbook.memory.sensitive import classify_claims, from_x_api, withheld_claims
from xbook.posts import Post, Side
from xbook.storage.database import Database
from xbook.storage.writes import Scope, believe, upsert

Source = Literal["examples", "model", "reviewer"]
Verdict = tuple[Side | Literal["none"], float]
"""A stance and its confidence."""

SECOND_LOOK = "second look by "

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


def save_configured_claims(db: Database, config: Config) -> None:
    claims = configured_claims(config.claims)
    upsert(
        db,
        "claims",
        ["claim_id"],
        [{"claim_id": key, "text": text, "origin": "config"} for key, text in claims.items()],
    )
    classify_claims(db, config, claims, marked=[claim_id_of(claim) for claim in config.claims if claim.sensitive])


def claims_to_judge(db: Database, config: Config, posts: Collection[Post], source: str | None = None) -> dict[str, str]:
    """The configured claims that a model may be asked about, since its replies are stored too."""
    is_from_x = source == "x" if source else bool(from_x_api(db, [post.post_id for post in posts]))
    withheld = withheld_claims(db) if is_from_x else set()
    return {key: text for key, text in configured_claims(config.claims).items() if key not in withheld}


def configured_claims(claims: Iterable[Claim]) -> dict[str, str]:
    """Their texts, by id."""
    return {claim_id_of(claim): claim.text for claim in claims}


def claims_of_theme(db: Database, theme_id: int, most: int) -> dict[str, str]:
    """The found claims that its posts took a side on most recently: their texts, by id."""
    select = (
        "SELECT claim_id, text FROM claims LEFT JOIN standing_observations USING (claim_id) "
        "WHERE theme_id = %s AND origin = 'model' AND merged_into IS NULL "
        "GROUP BY claim_id ORDER BY max(posted_at) DESC NULLS LAST, claim_id LIMIT %s"
    )
    return dict(db.rows(select, [theme_id, most]))


def save_found_claim(db: Database, text: str, theme_id: int) -> str:
    """The same words give the same claim, so concurrent editions make no twins of it."""
    claim_id = claim_id_of(Claim(text=text))
    db.execute(
        "INSERT INTO claims (claim_id, text, origin, theme_id) VALUES (%s, %s, 'model', %s) ON CONFLICT DO NOTHING",
        [claim_id, text, theme_id],
    )
    return claim_id


def observe_stances(
    db: Database,
    *,
    claim_id: str,
    source: Source,
    judged_by: str,
    account_id: int,
    posts: Collection[Post],
    found: Mapping[str, Verdict],
    afresh: bool = False,
) -> None:
    """Replaces what `source` said of these posts. A second look at the same words yields to another, or `afresh`."""
    with db.transaction(lock=f"account {account_id}"):
        looked_again = db.rows(
            "SELECT post_id, text_key FROM post_stances WHERE claim_id = %s AND source = %s AND account_id = %s "
            "AND recorded_to IS NULL AND starts_with(judged_by, %s)",
            [claim_id, source, account_id, SECOND_LOOK],
        )
        settled = set() if afresh or judged_by.startswith(SECOND_LOOK) else set(map(tuple, looked_again))
        open_posts = {post.post_id: post for post in posts if (post.post_id, _text_key(post)) not in settled}
        barred = from_x_api(db, open_posts) if claim_id in withheld_claims(db) else set()
        rows = [
            (post_id, claim_id, source, judged_by, *found[post_id], account_id, post.posted_at, _text_key(post))
            for post_id, post in open_posts.items()
            if post_id in found and post_id not in barred
        ]
        condition = "claim_id = %s AND source = %s AND post_id = ANY(%s)"
        believe(db, Scope("post_stances", _COLUMNS, condition, [claim_id, source, list(open_posts)]), rows)


def withdraw_stances(db: Database, account_id: int, window: Window, kept: Collection[str]) -> None:
    """Supersedes what was observed of the window's posts that a corrected source no longer holds."""
    condition = "account_id = %s AND posted_at >= %s AND posted_at < %s AND post_id <> ALL(%s)"
    with db.transaction(lock=f"account {account_id}"):
        believe(db, Scope("post_stances", _COLUMNS, condition, [account_id, window.start, window.end, list(kept)]), [])


def _text_key(post: Post) -> str:
    return text_hash(plain_text(post.text).lower())
