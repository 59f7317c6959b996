"""Bluesky, as the scrape stage reads it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from xbook.config.accounts import Account
from xbook.config.calendar import Window
from xbook.errors import InputError
from xbook.posts import Post, Profile
from xbook.sources.bluesky.feed import handle_of, hides_from_the_public, is_pinned, read_item
from xbook.sources.fetching.circuit import Circuit
from xbook.sources.fetching.failures import Outage, Refused, Unavailable
from xbook.sources.fetching.http import Http, Query, Reply, Service
from xbook.sources.fetching.network import Lookup, TimelinePage
from xbook.sources.fetching.pace import Pace
from xbook.sources.fetching.requester import Requester
from xbook.sources.rows import Row, fault_at, objects_in, text_in
from xbook.storage.database import Database

_PROFILE_PATH = "/xrpc/app.bsky.actor.getProfile"
_FEED_PATH = "/xrpc/app.bsky.feed.getAuthorFeed"
_GONE = {"AccountTakedown": "The account is suspended.", "AccountDeactivated": "The account is deactivated."}


def _raise_for_refusal(reply: Reply) -> None:
    if reply.status in (200, 429):
        return
    body = reply.body or {}
    name, message = str(body.get("error")), str(body.get("message") or "no reason given")[:300]
    if name in _GONE:
        raise Unavailable("not_found", _GONE[name])
    if name in ("BlockedActor", "BlockedByActor"):
        raise Unavailable("private", "The account's posts are blocked.")
    # A missing account has no error of its own name.
    if reply.status == 400 and ("not found" in message.lower() or "actor must be" in message):
        raise Unavailable("not_found", "Bluesky has no such account.")
    hint = "" if body else " Check XBOOK_BLUESKY_API_URL if it is set."
    raise Refused(f"Bluesky refused the request with {reply.status}: {message}.{hint}", message)


BLUESKY = Service("Bluesky", "https://public.api.bsky.app", "XBOOK_BLUESKY_API_URL", _raise_for_refusal)


class BlueskyNetwork:
    # Profiles are free, and the batched request does not say why one is missing.
    accounts_a_lookup = 1

    def __init__(self, requester: Requester) -> None:
        self._requester = requester

    def look_up(self, accounts: Sequence[Account]) -> Iterator[tuple[Account, Lookup]]:
        for account in accounts:
            try:
                actor = self._requester.get("profiles", _PROFILE_PATH, _actor(account))
                lookup = _lookup_of(actor, account)
            except Unavailable as missing:
                lookup = Lookup(status=missing.status, reason=missing.reason)
            yield account, lookup

    def page(self, account: Lookup, window: Window, cursor: str | None) -> TimelinePage:
        """The feed has no filter by time, so it is read back to the first post before the window."""
        owner = account.require_profile()
        query = {"actor": owner.network_id, "filter": "posts_with_replies", "limit": 100, "cursor": cursor}
        body = self._requester.get("timeline", _FEED_PATH, query)
        if not isinstance(body.get("feed"), list):
            raise Outage("Bluesky sent a reply with no feed.")
        posts, gap = [], None
        for item in objects_in(body, "feed"):
            try:
                posts += [] if is_pinned(item) else [read_item(item, owner)]
            except ValueError as error:
                gap = fault_at("Bluesky sent a post that cannot be read", error).message
        following = str(body["cursor"]) if body.get("cursor") else None
        if posts and posts[-1].posted_at < window.start:
            following = None
        elif following and following == cursor:
            following, gap = None, "Bluesky sent the same page again and again."
        return TimelinePage([post for post in posts if post.posted_at in window], following, gap)

    def has_posted(self, account: Lookup, window: Window) -> bool:
        page = self.page(account, window, None)
        while page.cursor and not page.posts:
            page = self.page(account, window, page.cursor)
        return bool(page.posts)

    def fill_in(self, posts: Sequence[Post]) -> Iterator[list[Post]]:
        """A feed comes with all that its posts embed."""
        return iter(())


def _lookup_of(actor: Row, account: Account) -> Lookup:
    if hides_from_the_public(actor):
        raise Unavailable("private", "The account asks to be shown only to people who are signed in.")
    try:
        profile = Profile(
            handle=handle_of(actor) or account.handle,
            network="bluesky",
            network_id=text_in(actor, "did"),
            display_name=actor.get("displayName") or None,
            bio=actor.get("description") or None,
            follower_count=actor.get("followersCount"),
            following_count=actor.get("followsCount"),
        )
    except ValueError:
        raise Outage("Bluesky sent a profile that cannot be read.") from None
    return Lookup(profile=profile)


def bluesky_http(service: Service = BLUESKY) -> Http:
    return Http(service, os.environ.get(BLUESKY.url_setting, "").strip().rstrip("/").removesuffix("/xrpc"))


@contextmanager
def open_bluesky(db: Database, caller: str, pace: Pace) -> Iterator[BlueskyNetwork]:
    with closing(bluesky_http()) as http:
        yield BlueskyNetwork(Requester(http, Circuit(db, "bluesky", caller, pace.clock), pace))


def check_accounts(accounts: Sequence[Account]) -> str:
    """Needs no database. Raises for the first account that cannot be read."""
    with closing(bluesky_http()) as http:
        for account in accounts:
            try:
                reply = http.get(_PROFILE_PATH, _actor(account))
                if reply.status == 429:
                    return "Bluesky answers, though with a rate limit just now."
                _lookup_of(reply.body or {}, account)
            except Unavailable as missing:
                raise InputError(f"@{account.handle}: {missing.reason} Correct it in target_accounts.") from None
    return "Bluesky has the accounts."


def _actor(account: Account) -> Query:
    return {"actor": account.id or account.handle.lower()}
