"""Stored posts."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from xbook.config.calendar import Window
from xbook.embedding.text import subject_text, text_hash
from xbook.errors import InputError
from xbook.posts import Engagement, Post, Sentiment
from xbook.storage.database import Database
from xbook.storage.writes import upsert

_SELECT = (
    "SELECT post_id, handle, posted_at, kind, text, embedded, parent, url, likes, reposts, replies "
    "FROM posts JOIN accounts USING (account_id) WHERE text IS NOT NULL AND "
)

_EDITED_WITHIN = timedelta(hours=2)


@dataclass(frozen=True)
class ReadPost:
    post: Post
    sentiment: Sentiment | None
    quotable: bool


def save_posts(db: Database, account_id: int, posts: Iterable[ReadPost], source: str = "files") -> None:
    upsert(db, "posts", ["post_id"], [_row(account_id, read) | {"source": source} for read in posts])


def refuse_reused_ids(db: Database, account_id: int, posts: Collection[Post], window: Window) -> None:
    """An id may come back with its words edited or its time corrected, but not as another post altogether."""
    arriving = {post.post_id: post for post in posts}
    select = "SELECT post_id, account_id, posted_at, text FROM posts WHERE post_id = ANY(%s) AND text IS NOT NULL"
    for stored in db.rows(select, [list(arriving)]):
        post = arriving[stored.post_id]
        is_edit = stored.account_id == account_id and abs(stored.posted_at - post.posted_at) <= _EDITED_WITHIN
        if stored.text != post.text and not is_edit and stored.posted_at not in window:
            raise InputError(
                f"The id {post.post_id} of a post by @{post.handle} already belongs to another post, of "
                f"{stored.posted_at:%Y-%m-%d}. Give each post an id of its own, or leave the ids out."
            )


def load_posts(db: Database, post_ids: Collection[str]) -> dict[str, Post]:
    """Oldest first, under each account's current handle. Posts that retention has emptied are left out."""
    return _posts(db.rows(_SELECT + "post_id = ANY(%s)", [list(post_ids)]))


def posts_between(db: Database, account_ids: Collection[int], window: Window) -> dict[str, Post]:
    condition = "account_id = ANY(%s) AND posted_at >= %s AND posted_at < %s"
    return _posts(db.rows(_SELECT + condition, [list(account_ids), window.start, window.end]))


def as_printed(db: Database, posts: Mapping[str, Post], handles: Mapping[str, int]) -> dict[str, Post]:
    """Under the handles that an edition used, which a later renaming must not change."""
    printed = {account_id: handle for handle, account_id in handles.items()}
    authors = dict(db.rows("SELECT post_id, account_id FROM posts WHERE post_id = ANY(%s)", [list(posts)]))
    return {
        post_id: post.model_copy(update={"handle": printed.get(authors[post_id], post.handle)})
        for post_id, post in posts.items()
    }


def former_handles(db: Database, post_ids: Collection[str]) -> dict[str, list[str]]:
    """By post id, each handle under which its author was ever read, in lower case."""
    select = (
        "SELECT post_id, ARRAY(SELECT DISTINCT handle_key FROM analyses WHERE analyses.account_id = posts.account_id) "
        "FROM posts WHERE post_id = ANY(%s)"
    )
    return dict(db.rows(select, [list(post_ids)]))


def _row(account_id: int, read: ReadPost) -> dict[str, Any]:
    post, subject = read.post, subject_text(read.post)
    counts = post.engagement.model_dump() if post.engagement else dict.fromkeys(Engagement.model_fields)
    return {
        "post_id": post.post_id,
        "account_id": account_id,
        "posted_at": post.posted_at,
        "kind": post.kind,
        "text": post.text,
        "embedded": post.embedded.model_dump_json() if post.embedded else None,
        "parent": post.parent.model_dump_json() if post.parent else None,
        "embedded_post_id": post.embedded.post_id if post.embedded else None,
        "parent_post_id": post.parent.post_id if post.parent else None,
        "url": post.url,
        **counts,
        "sentiment": read.sentiment,
        "quotable": read.quotable,
        "subject_hash": text_hash(subject) if subject else None,
    }


def _posts(rows: Iterable[Any]) -> dict[str, Post]:
    posts = (
        Post.model_validate(fields | {"engagement": None if row.likes is None else fields})
        for row in rows
        if (fields := row._asdict())
    )
    return {post.post_id: post for post in sorted(posts, key=lambda post: post.order)}
