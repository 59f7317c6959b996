"""x_data_tool: posts from the store, or from X where the caller asks for that."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from langchain_core.tools import BaseTool
from pydantic import Field

from xbook.errors import InputError
from xbook.memory.search import Filters, search
from xbook.memory.tombstones import load_tombstones
from xbook.posts import Engagement, Handle, PostId
from xbook.sources.x_api import operations
from xbook.tools.desk import Desk
from xbook.tools.face import Arguments, Limit, Phrase, as_tool, needed
from xbook.tools.reply import PAST_THE_LIMIT, Reply

_DESCRIPTION = (
    "Reads posts. fetch_timeline(handle): an account's newest. fetch_thread(post_ids): a post's thread, with what "
    "it answers and the answers to it. fetch_engagement(post_ids): likes, reposts and replies. search(query): by "
    "words and meaning, best first; the nearest posts are returned even if none is relevant."
)

_TIMELINE = """
SELECT post_id FROM posts WHERE account_id = %s AND text IS NOT NULL
    AND posted_at >= coalesce(%s::timestamptz, '-infinity') AND posted_at < coalesce(%s::timestamptz, 'infinity')
ORDER BY posted_at DESC, post_id DESC LIMIT %s
"""
_THREAD = """
WITH root AS (SELECT coalesce(thread_id, post_id) AS post_id FROM posts WHERE post_id = %s),
thread AS (SELECT posts.* FROM posts, root WHERE root.post_id IN (posts.post_id, thread_id))
SELECT post_id FROM thread
UNION SELECT parent_post_id FROM thread WHERE parent_post_id IS NOT NULL
UNION SELECT answer.post_id FROM posts answer JOIN thread ON answer.parent_post_id = thread.post_id
"""


class StoredData(Arguments):
    action: Literal["fetch_timeline", "fetch_thread", "fetch_engagement", "search"]
    handle: Handle | None = Field(None, description="An account. It narrows a search too.")
    post_ids: list[PostId] | None = Field(None, max_length=100, description="As shown, such as p3.")
    query: Phrase | None = None
    since: Phrase | None = Field(None, description="An ISO date or time.")
    until: Phrase | None = Field(None, description="An ISO date or time, excluded.")
    limit: Limit = 15
    format: Literal["concise", "detailed"] = Field("concise", description="detailed adds links and engagement.")


class AnyData(StoredData):
    live: bool = Field(False, description="Read X itself, which is charged by the post, and not the stored posts.")


def x_data_tool(desk: Desk, *, read_only: bool = True) -> BaseTool:
    def act(call: StoredData) -> Reply:
        return _from_x(desk, call) if isinstance(call, AnyData) and call.live else _from_store(desk, call)

    return as_tool(desk, "x_data_tool", _DESCRIPTION, StoredData if read_only else AnyData, act)


def _from_store(desk: Desk, call: StoredData) -> Reply:
    db, (since, until) = desk.store.db, _period(desk, call)
    match call.action:
        case "fetch_engagement":
            posts = [desk.post(name) for name in needed(call.post_ids, "post_ids")]
            return _counts(desk, {desk.seen.alias_of.get(p.post_id, p.post_id): p.engagement for p in posts})
        case "fetch_timeline":
            account_id = desk.account_id(needed(call.handle, "handle"))
            post_ids = db.column(_TIMELINE, [account_id, since, until, call.limit + 1])
        case "fetch_thread":
            post_ids = list(desk.posts(db.column(_THREAD, [desk.post(_one_id(call)).post_id])))
        case "search":
            if call.handle:
                desk.account_id(call.handle)
            filters = Filters([call.handle] if call.handle else (), None, since, until)
            hits = search(desk.store, desk.config, needed(call.query, "query"), filters, call.limit)
            post_ids = [hit.post_id for hit in hits]
    stored = desk.posts(post_ids[: call.limit])
    notes = [PAST_THE_LIMIT] if len(post_ids) > call.limit else []
    reply = Reply(desk, *notes, detailed=call.format == "detailed")
    return reply.add_posts(stored[post_id] for post_id in post_ids if post_id in stored)


def _from_x(desk: Desk, call: StoredData) -> Reply:
    if desk.as_of:
        raise InputError("X shows only the present, and these tools are set to an earlier time. Leave out live.")
    since, until = _period(desk, call)
    with operations.open_x(desk.store, desk.config.source.x, caller="x_data_tool") as x:
        match call.action:
            case "fetch_engagement":
                counts = operations.fetch_engagement(x, map(desk.post_id, needed(call.post_ids, "post_ids")))
                missing = (f"{post_id}: {code}" for post_id, code in counts.unavailable.items())
                return _counts(desk, counts.engagement, *missing)
            case "fetch_timeline":
                handle, start = needed(call.handle, "handle"), needed(since, "since")
                found = operations.fetch_timeline(x, handle, start, until, call.limit)
            case "fetch_thread":
                found = operations.fetch_thread(x, desk.post_id(_one_id(call)), call.limit)
            case "search":
                query = needed(call.query, "query")
                query = f"({query}) from:{call.handle}" if call.handle else query
                found = operations.search(x, query, since, until, limit=call.limit)
    kept = load_tombstones(desk.store.db).cleaned_posts(found.posts)
    posts = kept if call.action == "fetch_thread" else kept[::-1]
    return Reply(desk, *found.gaps, detailed=call.format == "detailed").add_posts(posts)


def _period(desk: Desk, call: StoredData) -> tuple[datetime | None, datetime | None]:
    since, until = desk.moment("since", call.since), desk.moment("until", call.until)
    if since and until and since >= until:
        raise InputError("until is excluded, so it must be later than since. For one day, give the day after.")
    ends = [until, desk.as_of + timedelta(microseconds=1) if desk.as_of else None]
    return since, min(filter(None, ends), default=None)


def _one_id(call: StoredData) -> str:
    first, *others = needed(call.post_ids, "post_ids")
    if others:
        raise InputError("fetch_thread reads one thread. Give one id in post_ids.")
    return first


def _counts(desk: Desk, engagement: Mapping[str, Engagement | None], *notes: str) -> Reply:
    reply = Reply(desk, *notes)
    for name, counts in engagement.items():
        reply.add({"post": name, **(counts.model_dump() if counts else {"engagement": "its source has no counts"})})
    return reply
