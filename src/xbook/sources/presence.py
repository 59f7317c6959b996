"""Whether posts are still public. A post is gone only where its network says so of that very post."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Literal

from xbook.config.networks import XSource
from xbook.sources.bluesky.feed import hides_from_the_public
from xbook.sources.bluesky.network import BLUESKY, bluesky_http
from xbook.sources.fetching.circuit import Circuit
from xbook.sources.fetching.failures import Outage, Refused, Unavailable
from xbook.sources.fetching.http import Reply
from xbook.sources.fetching.pace import Pace
from xbook.sources.fetching.requester import Requester
from xbook.sources.rows import Row, object_in, objects_in
from xbook.sources.x_api.client import open_x
from xbook.sources.x_api.problems import errors_in, subject_of, unavailable
from xbook.storage.database import Database
from xbook.storage.store import Store

Absence = Literal["deleted", "protected"]
Answers = dict[str, Absence | None]
"""By post id. None for a post that is there, and for one of which the reply said nothing."""

_CALLER = "recheck"
_THREAD_PATH = "/xrpc/app.bsky.feed.getPostThread"


def ask_x(store: Store, settings: XSource, post_ids: Sequence[str], pace: Pace) -> Iterator[Answers]:
    """A batch at a time, at the price of a post for each that is still there."""
    if not post_ids:
        return
    with open_x(store, settings, caller=_CALLER, pace=pace) as x:
        try:
            for asked, body in x.by_ids(post_ids, "counts"):
                absences = _absences(body)
                yield {post_id: absences.get(post_id) for post_id in asked}
        except Unavailable as refusal:
            raise Outage(f"X refused a whole lookup of posts, which says nothing of any one. {refusal}") from None


def _absences(body: Row) -> Answers:
    present = {str(item.get("id")) for item in objects_in(body, "data")}
    return {
        subject_of(error): "protected" if missing.status == "private" else "deleted"
        for error in errors_in(body)
        if error.get("parameter") in ("ids", "id") and subject_of(error) not in present
        if (missing := unavailable(error))
    }


def ask_bluesky(db: Database, post_ids: Sequence[str], pace: Pace) -> Iterator[Answers]:
    """One at a time, since the batched request leaves a post out without saying why."""
    if not post_ids:
        return
    with closing(bluesky_http(replace(BLUESKY, raise_for_refusal=_raise_for_post))) as http:
        requester = Requester(http, Circuit(db, "bluesky", f" {_CALLER}", pace.clock), pace)
        for post_id in post_ids:
            yield {post_id: _bluesky_absence(requester, post_id)}


def _raise_for_post(reply: Reply) -> None:
    """Only the lexicon's own error counts. The words "not found" can come from anything on the way."""
    name = (reply.body or {}).get("error")
    if reply.status == 400 and name == "NotFound":
        raise Unavailable("not_found", "Bluesky has no such post.")
    if reply.status not in (200, 429):
        raise Refused(f"Bluesky refused to look up a post, with {reply.status}: {str(name)[:60]}.", str(name))


def _bluesky_absence(requester: Requester, post_id: str) -> Absence | None:
    try:
        body = requester.get("posts", _THREAD_PATH, {"uri": post_id, "depth": 0, "parentHeight": 0})
    except Unavailable:
        return "deleted"
    thread = object_in(body, "thread")
    if not thread:
        raise Outage("Bluesky sent a reply with no thread.")
    if thread.get("notFound") is True and thread.get("uri") == post_id:
        return "deleted"
    return "protected" if hides_from_the_public(object_in(object_in(thread, "post"), "author")) else None
