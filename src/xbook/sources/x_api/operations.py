"""Reads of X outside the daily scrape, for tools and upkeep. Each takes the client of `open_x`.

All are bounded by `limit` and by the ceiling. They raise RateLimited with its wait, and Unavailable for
ACCOUNT_PRIVATE and NOT_FOUND. One that is cut short after some posts returns those, and says so in `gaps`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from pydantic import ValidationError

from xbook.config.accounts import Account
from xbook.config.calendar import Window
from xbook.errors import InputError, TransientError
from xbook.posts import Engagement, Post, Profile
from xbook.sources.api_v2 import read_page
from xbook.sources.fetching.failures import LimitReached, Unavailable
from xbook.sources.fetching.network import Lookup, TimelinePage
from xbook.sources.rows import Row, objects_in
from xbook.sources.snowflake import time_of
from xbook.sources.x_api.client import XClient, open_x
from xbook.sources.x_api.problems import errors_in, subject_of, unavailable
from xbook.sources.x_api.profiles import look_up
from xbook.sources.x_api.search import RECENT, Search, search_pages
from xbook.sources.x_api.timeline import timeline_page
from xbook.sources.x_api.times import BEHIND_NOW, parse_id, parse_time

__all__ = ["Counts", "Found", "fetch_engagement", "fetch_thread", "fetch_timeline", "open_x", "search"]

DEFAULT_LIMIT = 100
_MOST_PAGES = 200


@dataclass(frozen=True)
class Found:
    posts: list[Post]
    """Oldest first."""
    gaps: list[str]
    """What is missing, and why. Empty where the answer is whole."""


@dataclass(frozen=True)
class Counts:
    engagement: dict[str, Engagement]
    unavailable: dict[str, str]
    """ACCOUNT_PRIVATE or NOT_FOUND, for each post that X says it will not show. A deleted post is NOT_FOUND."""


def fetch_timeline(
    x: XClient, handle: str, start: str | datetime, end: str | datetime | None = None, limit: int = DEFAULT_LIMIT
) -> Found:
    """An account's newest `limit` posts from `start`, included, to `end`, excluded."""
    window = _window(x, start, end)
    _require_limit(limit)
    try:
        account = Account(handle=handle, network="x")
    except ValidationError:
        raise InputError(f"{handle[:40]!r} is not a handle. Write it as @name.") from None
    _, lookup = next(look_up(x, [account]))
    return _gather(_timeline_pages(x, lookup, window, limit), limit)


def fetch_thread(x: XClient, post_id: str, limit: int = DEFAULT_LIMIT) -> Found:
    """All that a post's author wrote in its conversation. Other people's replies are not paid for."""
    _require_limit(limit)
    post, row = _one_post(x, parse_id(post_id))
    root_id = parse_id(str(row.get("conversation_id") or row["id"]))
    start = time_of(root_id) - timedelta(seconds=1)
    terms = Search(f"conversation_id:{root_id} from:{post.handle}", start, archive=x.clock.now() - start > RECENT)
    found = _gather(search_pages(x, terms, limit), limit)
    posts = {entry.post_id: entry for entry in [post, *found.posts]}
    # Search need not return a conversation's first post.
    answered = {(entry.parent.post_id, entry.parent.handle) for entry in posts.values() if entry.parent}
    if root_id not in posts and (root_id, post.handle) in answered:
        try:
            posts[root_id] = _one_post(x, root_id)[0]
        except Unavailable as missing:
            found.gaps.append(f"The thread's first post is missing. {missing}")
    return replace(found, posts=sorted(posts.values(), key=lambda entry: entry.order))


def fetch_engagement(x: XClient, post_ids: Iterable[str]) -> Counts:
    """Today's likes, reposts and replies, at the price of a post each."""
    counts = Counts({}, {})
    for _, body in x.by_ids(list(dict.fromkeys(map(parse_id, post_ids))), "counts"):
        for item in objects_in(body, "data"):
            # Authors are billed too, so they are not asked for.
            for entry in read_page({"data": [item]}, Profile(handle="unasked")).entries:
                counts.engagement[str(item["id"])] = entry.post.engagement or Engagement()
        counts.unavailable.update(
            {subject_of(error): missing.code for error in errors_in(body) if (missing := unavailable(error))}
        )
    return counts


def search(
    x: XClient,
    query: str,
    start: str | datetime | None = None,
    end: str | datetime | None = None,
    since_id: str | None = None,
    limit: int = DEFAULT_LIMIT,
    archive: bool = False,
) -> Found:
    """The newest `limit` posts that match, of the last seven days unless `archive` is set.

    To resume, pass the id of the newest post found before as `since_id`.
    """
    _require_limit(limit)
    terms = Search(
        query,
        start=None if start is None else parse_time("start", start),
        end=None if end is None else parse_time("end", end),
        since_id=None if since_id is None else parse_id(since_id),
        archive=archive,
    )
    return _gather(search_pages(x, terms, limit), limit)


def _window(x: XClient, start: str | datetime, end: str | datetime | None) -> Window:
    latest = x.clock.now() - BEHIND_NOW
    window = Window(
        start=parse_time("start", start), end=latest if end is None else min(parse_time("end", end), latest)
    )
    if window.start >= window.end:
        raise InputError("start must be in the past, and before end.")
    return window


def _require_limit(limit: int) -> None:
    if limit < 1:
        raise InputError("limit must be 1 or more.")


def _timeline_pages(x: XClient, account: Lookup, window: Window, limit: int) -> Iterator[TimelinePage]:
    cursor = None
    while True:
        page = timeline_page(x, account, window, cursor, limit)
        yield page
        cursor, limit = page.cursor, limit - len(page.posts)


def _gather(pages: Iterator[TimelinePage], limit: int) -> Found:
    posts: dict[str, Post] = {}
    gaps: list[str] = []
    try:
        for number, page in enumerate(pages, start=1):
            # Search returns every version of an edited post, the newest first.
            posts = {post.post_id: post for post in page.posts} | posts
            gaps += [page.gap] if page.gap else []
            if len(posts) > limit or (page.cursor and (len(posts) == limit or number == _MOST_PAGES)):
                gaps.append(f"Reading stopped at {min(len(posts), limit):,} posts, and there may be older ones.")
                break
            if not page.cursor:
                break
    except (TransientError, LimitReached) as interruption:
        if not posts:
            raise
        gaps.append(f"Older posts are missing. {interruption}")
    return Found(sorted(posts.values(), key=lambda post: post.order)[-limit:], gaps)


def _one_post(x: XClient, post_id: str) -> tuple[Post, Row]:
    _, body = next(x.by_ids([post_id], "whole"))
    if entries := read_page(body).entries:
        return entries[0].post, objects_in(body, "data")[0]
    raise next(filter(None, map(unavailable, errors_in(body))), Unavailable("not_found", "X did not return the post."))
