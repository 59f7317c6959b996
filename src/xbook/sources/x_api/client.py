"""Paid requests to X, in whichever field vocabulary it takes."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Literal

from xbook.config.networks import XSource
from xbook.sources.fetching.circuit import Circuit
from xbook.sources.fetching.failures import Refused
from xbook.sources.fetching.http import Http, Query, Service
from xbook.sources.fetching.pace import Clock, Pace
from xbook.sources.fetching.requester import Requester
from xbook.sources.fetching.requirements import require_token
from xbook.sources.rows import Row, object_in, objects_in
from xbook.sources.x_api.meter import Meter, PageSize
from xbook.sources.x_api.problems import raise_for_refusal
from xbook.storage.endpoints import Endpoint
from xbook.storage.store import Store

X = Service("X", "https://api.x.com", "XBOOK_X_API_URL", raise_for_refusal)

Detail = Literal["whole", "counts"]
"""A post with the posts that it refers to, or only its time and engagement."""

MOST_IDS = 100

_SHARED = "article,conversation_id,created_at,entities,public_metrics"
_NEW_FIELDS = f"{_SHARED},note_post"
_OLD_FIELDS = f"{_SHARED},note_tweet,author_id,in_reply_to_user_id,referenced_tweets"
_NEW_NAMES: dict[Detail, Query] = {
    "whole": {"post.fields": _NEW_FIELDS, "expansions": "author_id,in_reply_to_user_id,referenced_posts,username"},
    "counts": {"post.fields": "created_at,public_metrics"},
}
_OLD_NAMES: dict[Detail, Query] = {
    "whole": {
        "tweet.fields": _OLD_FIELDS,
        "expansions": "author_id,in_reply_to_user_id,referenced_tweets.id,referenced_tweets.id.author_id",
    },
    "counts": {"tweet.fields": "created_at,public_metrics"},
}
# A post can answer one post and quote another.
_POSTS_EACH = {"whole": 3, "counts": 1}


class XClient:
    def __init__(self, requester: Requester, meter: Meter, circuit: Circuit) -> None:
        self.clock = requester.pace.clock
        self._requester, self._meter, self._circuit = requester, meter, circuit
        self._names = _NEW_NAMES

    def page(self, operation: str, path: str, query: Query, least: int, wanted: int, detail: Detail = "whole") -> Row:
        """Up to `wanted` posts: fewer near the ceiling, but X takes no request for fewer than `least`."""
        size = PageSize(least, min(max(wanted, least), 100), _POSTS_EACH[detail])
        while True:
            with self._meter.reserved(operation, size) as reservation:
                body = self._posts(operation, path, {**query, "max_results": reservation.results}, detail)
                self._meter.settle(reservation, body)
            if not self._gives_up_new_names(body, detail):
                return body

    def by_ids(self, ids: Sequence[str], detail: Detail) -> Iterator[tuple[Sequence[str], Row]]:
        """Each reply, with the ids that it was asked for."""
        while ids:
            size = PageSize(1, min(len(ids), MOST_IDS), _POSTS_EACH[detail])
            with self._meter.reserved("posts", size) as reservation:
                asked = ids[: reservation.results]
                body = self._posts("posts", "/2/tweets", {"ids": ",".join(asked)}, detail)
                self._meter.settle(reservation, body)
            if not self._gives_up_new_names(body, detail):
                ids = ids[len(asked) :]
                yield asked, body

    def users(self, operation: str, path: str, query: Query) -> Row:
        with self._meter.reserved(operation, PageSize(0, 0, posts_each=0)) as reservation:
            body = self._requester.get(operation, path, {**query, "user.fields": "description,entities,public_metrics"})
            self._meter.settle(reservation, body)
        return body

    def _posts(self, operation: str, path: str, query: Query, detail: Detail) -> Row:
        if self._names is _NEW_NAMES and self._circuit.is_ignored("post.fields"):
            self._names = _OLD_NAMES
        try:
            return self._requester.get(operation, path, {**query, **self._names[detail]})
        except Refused as refusal:
            if self._names is _OLD_NAMES or not refusal.concerns(".fields", "expansions"):
                raise
        # X's spec renamed its fields and its guides did not. A refusal is free, so ask both ways.
        self._names = _OLD_NAMES
        return self._posts(operation, path, query, detail)

    def _gives_up_new_names(self, body: Row, detail: Detail) -> bool:
        """A server may ignore the names that it does not know. That page was paid for, so the other tasks are told."""
        if self._names is _OLD_NAMES or not _lacks_fields(body, detail):
            return False
        self._names = _OLD_NAMES
        self._circuit.record_ignored("post.fields")
        return True


def _lacks_fields(body: Row, detail: Detail) -> bool:
    posts = objects_in(body, "data")
    if posts and not any("created_at" in post for post in posts):
        return True
    references = (reference for post in posts for reference in objects_in(post, "referenced_tweets"))
    is_expanded = objects_in(object_in(body, "includes"), "tweets", "posts") or body.get("errors")
    return detail == "whole" and not is_expanded and any(each.get("type") == "retweeted" for each in references)


def http_for(endpoint: Endpoint) -> Http:
    return Http(X, endpoint.url and endpoint.url.rstrip("/").removesuffix("/2"), require_token(endpoint))


@contextmanager
def open_x(
    store: Store, settings: XSource, edition: str = "", caller: str = "", pace: Pace | None = None
) -> Iterator[XClient]:
    """Reads are charged to `edition`, and count towards its ceiling. `caller` tells one task from another."""
    pace = pace or Pace(Clock())
    with closing(http_for(store.endpoint("x"))) as http:
        circuit = Circuit(store.db, "x", f"{edition} {caller}", pace.clock)
        yield XClient(Requester(http, circuit, pace), Meter(store.db, settings, edition, pace), circuit)


def stamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def next_token(body: Row) -> str | None:
    """A short or empty page can carry one too."""
    token = object_in(body, "meta").get("next_token")
    return str(token) if token else None
