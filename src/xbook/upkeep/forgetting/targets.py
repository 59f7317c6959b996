"""What a person names for forgetting, and the tombstones that stand for it."""

import re
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from xbook.config.accounts import Account
from xbook.errors import InputError
from xbook.memory.tombstones import bury_marks, bury_posts, handle_mark, id_mark
from xbook.posts import handle_key
from xbook.sources.links import STATUS_LINK
from xbook.storage.database import Database

Kind = Literal["post", "account"]

_BLUESKY_POST = re.compile(r"https?://(?:www\.)?bsky\.app/profile/([^/]+)/post/([^/?#]+).*", re.I)
_ADDRESS = re.compile(r"https?://|(?:\w+\.)?(?:x\.com|twitter\.com|bsky\.app)/", re.I)
_SURELY_A_POST = re.compile(r"\d+|at://[^/]+/[^/]+/[^/]+")
_NETWORK_IDS = """
SELECT network_id FROM accounts WHERE lower(handle) = %(key)s
UNION SELECT network_id FROM network_ids WHERE handle_key = %(key)s
"""
_ACCOUNTS = """
SELECT account_id, lower(handle) AS handle, network_id FROM accounts
WHERE lower(handle) = %(key)s OR NOT EXISTS (SELECT FROM accounts WHERE lower(handle) = %(key)s) AND (
    account_id IN (SELECT account_id FROM analyses WHERE handle_key = %(key)s)
    OR network_id IN (SELECT network_id FROM network_ids WHERE handle_key = %(key)s))
"""
# A handle that it gave up may be someone else's by now.
_FORMER_HANDLES = """
(SELECT handle_key FROM analyses WHERE account_id = ANY(%(accounts)s)
    UNION SELECT handle_key FROM network_ids WHERE network_id = ANY(%(ids)s))
EXCEPT SELECT lower(handle) FROM accounts WHERE account_id <> ALL(%(accounts)s)
"""


@dataclass(frozen=True)
class Target:
    kind: Kind
    name: str
    """A post's id, or a handle."""
    reason: str = "asked"

    def __str__(self) -> str:
        return f"post {self.name}" if self.kind == "post" else f"@{self.name}"


def parse_target(db: Database, text: str, kind: Kind | None = None) -> Target:
    """Forgetting cannot be undone, so a word that could be either a post or an account is refused."""
    text = text.strip()
    if _ADDRESS.match(text):
        text = text if "://" in text else f"https://{text}"
        if post_id := _post_at(db, text):
            if kind == "account":
                raise InputError(f"{text} is a post, not an account. Leave out --account, or give the @handle.")
            return Target("post", post_id)
    elif not text.startswith("@") and (kind or _kind_of(db, text)) == "post":
        if not re.fullmatch(r"[!-~]{1,300}", text):
            raise InputError(f"{text[:80]!r} is not a post's id. Give its id or its address.")
        return Target("post", text)
    if kind == "post":
        raise InputError(f"{text[:80]} is not a post that xbook can identify. Give its id.")
    try:
        return Target("account", Account(handle=text).handle)
    except ValidationError:
        raise InputError(
            f"{text[:80]!r} is neither a post nor an account. Give a post's id or address, or an @handle."
        ) from None


def _kind_of(db: Database, text: str) -> Kind:
    is_post = _SURELY_A_POST.fullmatch(text) or db.value(
        "SELECT 1 FROM posts WHERE post_id = %(id)s UNION SELECT 1 FROM forgotten_posts WHERE post_id = %(id)s",
        {"id": text},
    )
    is_account = db.rows(_ACCOUNTS, {"key": handle_key(text)})
    if bool(is_post) == bool(is_account):
        raise InputError(f"{text[:80]!r} could be a post or an account. Put --post or --account before it.")
    return "post" if is_post else "account"


def _post_at(db: Database, address: str) -> str | None:
    # A repost may carry its original's address. An edited post is stored under its first id, not its address's.
    select = "SELECT post_id FROM posts WHERE kind <> 'repost' AND (url = %s OR url LIKE %s) ORDER BY post_id"
    status = STATUS_LINK.match(address)
    stored = db.column(select, [address, f"%/status/{status[2]}" if status else None])
    if status and (status[2] in stored or not stored):
        return status[2]
    if len(stored) > 1:
        raise InputError(f"{len(stored)} posts have the address {address}. Name one by its id, such as {stored[0]}.")
    if stored or not (bluesky := _BLUESKY_POST.fullmatch(address)):
        return next(iter(stored), None)
    actor, key = bluesky.groups()
    did = actor if actor.startswith("did:") else db.value(_NETWORK_IDS, {"key": handle_key(actor)})
    if not did:
        raise InputError(f"xbook does not know the DID of @{actor}. Name the post by its at:// address.")
    return f"at://{did}/app.bsky.feed.post/{key}"


def bury(db: Database, target: Target) -> None:
    if target.kind == "post":
        bury_posts(db, [target.name], target.reason)
        return
    key = {"key": handle_key(target.name)}
    accounts = db.rows(_ACCOUNTS, key)
    ids = [account.network_id for account in accounts] if accounts else db.column(_NETWORK_IDS, key)
    ids = list(filter(None, ids))
    former = db.column(_FORMER_HANDLES, {"accounts": [account.account_id for account in accounts], "ids": ids})
    handles = [target.name, *former, *(account.handle for account in accounts)]
    bury_marks(db, [*map(handle_mark, handles), *map(id_mark, ids)])
