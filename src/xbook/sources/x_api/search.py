"""X's search, of the last seven days or of the whole archive."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from xbook.errors import InputError
from xbook.sources.api_v2 import read_page
from xbook.sources.fetching.failures import Refused
from xbook.sources.fetching.network import TimelinePage
from xbook.sources.snowflake import time_of
from xbook.sources.x_api.client import XClient, next_token, stamp
from xbook.sources.x_api.times import BEHIND_NOW

RECENT = timedelta(days=7) - timedelta(minutes=5)
"""Less a margin, since the limit moves while the pages are read."""

_SMALLEST_PAGE = 10
_ARCHIVE_SECONDS_A_REQUEST = 1


@dataclass(frozen=True)
class Search:
    query: str
    start: datetime | None = None
    end: datetime | None = None
    since_id: str | None = None
    archive: bool = False

    def by_time(self) -> "Search":
        """With the time of `since_id` in its place."""
        if not self.since_id:
            return self
        since = time_of(self.since_id)
        return replace(self, start=max(since, self.start or since), since_id=None)


def search_pages(x: XClient, terms: Search, limit: int) -> Iterator[TimelinePage]:
    now = x.clock.now()
    _validate(terms, now)
    # X refuses an id beside a time, and an id that is older than its search reaches.
    takes_id = terms.since_id and not (terms.start or terms.end) and now - time_of(terms.since_id) < RECENT
    if takes_id:
        try:
            yield from _pages(x, terms, terms.since_id, limit)
            return
        except Refused as refusal:
            if not refusal.concerns("since_id"):
                raise
    timed, earliest = terms.by_time(), now - RECENT
    if timed.start and timed.start < earliest and not timed.archive:
        gap = (
            f"Recent search reaches back seven days, so {timed.start:%Y-%m-%d %H:%M} to "
            f"{min(earliest, timed.end or earliest):%Y-%m-%d %H:%M} UTC was not searched. The archive holds it."
        )
        is_all_older = timed.end and timed.end <= earliest
        yield TimelinePage([], None if is_all_older else "more", gap)
        timed = replace(timed, start=earliest)
    yield from _pages(x, timed, terms.since_id, limit)


def _validate(terms: Search, now: datetime) -> None:
    longest = 1024 if terms.archive else 512
    if not 0 < len(terms.query.strip()) <= longest:
        raise InputError(f"A search takes a query of 1 to {longest:,} characters.")
    start = terms.by_time().start
    if start and start >= (terms.end or now):
        raise InputError("start must be in the past, and before end.")


def _pages(x: XClient, terms: Search, after_id: str | None, limit: int) -> Iterator[TimelinePage]:
    operation, path = ("archive", "/2/tweets/search/all") if terms.archive else ("search", "/2/tweets/search/recent")
    end = terms.end if terms.end and terms.end < x.clock.now() - BEHIND_NOW else None
    query = {
        "query": terms.query.strip(),
        "start_time": stamp(terms.start) if terms.start else None,
        "end_time": stamp(end) if end else None,
        "since_id": terms.since_id,
    }
    token = None
    while True:
        body = x.page(operation, path, query | {"next_token": token}, _SMALLEST_PAGE, limit)
        page, token = read_page(body), next_token(body)
        posts = [entry.post for entry in page.entries if int(entry.post.post_id) > int(after_id or 0)]
        yield TimelinePage(posts, token, f"A post cannot be read ({page.faults[0].message})" if page.faults else None)
        if not token:
            return
        limit -= len(posts)
        if terms.archive:
            x.clock.sleep(_ARCHIVE_SECONDS_A_REQUEST)
