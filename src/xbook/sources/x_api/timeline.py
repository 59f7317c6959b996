"""One account's posts in a window, a page at a time, from the newest back."""

from datetime import UTC, datetime, timedelta

from xbook.config.calendar import DAY, Window
from xbook.posts import Profile, Record, UtcTime
from xbook.sources.api_v2 import read_page
from xbook.sources.fetching.failures import Refused
from xbook.sources.fetching.network import Lookup, TimelinePage
from xbook.sources.rows import Row, objects_in
from xbook.sources.x_api.client import Detail, XClient, next_token, stamp
from xbook.sources.x_api.problems import errors_in, subject_of, unavailable

DEPTH = 3200
"""A timeline ends in silence after this many of an account's newest posts."""

_FIRST_DAY = datetime(2010, 11, 6, tzinfo=UTC)
_SMALLEST_PAGE = 5
_MOST_POSTS_A_DAY = 2400
_DELETED_ALLOWANCE = 200
_MOST_EMPTY_PAGES = 25
_TOO_DEEP = f"X's timelines reach back only {DEPTH:,} posts, and this one ends before the start of the window."


class _Cursor(Record):
    token: str | None = None
    end: UtcTime | None = None
    """Before the window's end, once a token was refused and the walk began again."""
    oldest: UtcTime | None = None
    read: int = 0
    checks_depth: bool = False


def timeline_page(x: XClient, account: Lookup, window: Window, cursor: str | None, wanted: int = 100) -> TimelinePage:
    profile, at = account.require_profile(), _Cursor.model_validate_json(cursor or "{}")
    if window.start < _FIRST_DAY:
        return TimelinePage([], None, f"X's timelines start on {_FIRST_DAY:%Y-%m-%d}.")
    if at.checks_depth:
        reaches_start = has_posted(x, profile, Window(start=_FIRST_DAY, end=window.start))
        return TimelinePage([], None, None if reaches_start else _TOO_DEEP)
    try:
        body = _request(x, profile, Window(start=window.start, end=at.end or window.end), at.token, wanted, "whole")
    except Refused as refusal:
        if not (at.token and refusal.concerns("pagination_token")):
            raise
        # A token can go stale before a clear. Posts of one second may lie on both sides of the break.
        end = min(at.oldest + timedelta(seconds=1), window.end) if at.oldest else window.end
        restart = at.model_copy(update={"token": None, "end": end})
        return timeline_page(x, account, window, restart.model_dump_json(), wanted)
    page = read_page(body, profile)
    times = [entry.post.posted_at for entry in page.entries] + ([at.oldest] if at.oldest else [])
    after = _Cursor(
        token=next_token(body), end=at.end, oldest=min(times, default=None), read=at.read + len(page.entries)
    )
    # X does not say whether a timeline's end_time is included.
    posts = [entry.post for entry in page.entries if entry.post.posted_at in window]
    gap = f"X sent a post that cannot be read ({page.faults[0].message})" if page.faults else None
    if after.oldest and after.oldest < window.start:
        return TimelinePage(posts, None, gap)
    if after.token and after.token == at.token:
        return TimelinePage(posts, None, "X sent the same page again and again.")
    if not after.token and _may_be_too_deep(account, after.read, x.clock.now() - window.end):
        return TimelinePage(posts, after.model_copy(update={"checks_depth": True}).model_dump_json(), gap)
    return TimelinePage(posts, after.model_dump_json() if after.token else None, gap)


def has_posted(x: XClient, profile: Profile, window: Window) -> bool:
    """Costs five posts at most, and nothing where the answer is no."""
    token = None
    for _ in range(_MOST_EMPTY_PAGES):
        body = _request(x, profile, window, token, _SMALLEST_PAGE, "counts")
        if objects_in(body, "data"):
            return True
        if not (token := next_token(body)):
            break
    return False


def _may_be_too_deep(account: Lookup, read: int, age: timedelta) -> bool:
    """Whether the account can have filled the timeline since the window began. A daily run seldom has to ask."""
    if account.post_count is None:
        # Without a count, an account with no older posts looks just like one whose timeline was cut.
        return read >= DEPTH - _DELETED_ALLOWANCE
    if account.post_count < DEPTH:
        return False
    return read + age / DAY * _MOST_POSTS_A_DAY >= DEPTH - _DELETED_ALLOWANCE


def _request(x: XClient, profile: Profile, window: Window, token: str | None, wanted: int, detail: Detail) -> Row:
    query = {"start_time": stamp(window.start), "end_time": stamp(window.end), "pagination_token": token}
    body = x.page("timeline", f"/2/users/{profile.network_id}/tweets", query, _SMALLEST_PAGE, wanted, detail)
    if not objects_in(body, "data"):
        # Beside posts, an error concerns only something that they refer to.
        for error in errors_in(body):
            concerns_account = subject_of(error) == profile.network_id or not body.get("meta")
            if concerns_account and (missing := unavailable(error)):
                raise missing
    return body
