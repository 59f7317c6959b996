"""Which posts continue which."""

from collections.abc import Collection, Iterable
from datetime import timedelta

from xbook.config.calendar import Window
from xbook.language.sentences import LINK, part_number
from xbook.memory.posts import posts_between
from xbook.posts import Post, handle_key
from xbook.storage.database import Database

# Where a file has no reply fields: a client sends a whole thread within seconds, and people number theirs.
_SENT_TOGETHER = timedelta(seconds=10)
_NUMBERED_WITHIN = timedelta(hours=24)


def find_threads(posts: Iterable[Post]) -> dict[str, str]:
    """For each post that continues one by the same account, the post that it continues."""
    continues: dict[str, str] = {}
    latest: dict[str, Post] = {}
    numbered: dict[tuple[str, int, str], Post] = {}
    authors: dict[str, str] = {}
    for post in sorted((post for post in posts if post.kind != "repost"), key=lambda post: post.order):
        author, (number, total) = handle_key(post.handle), _number(post)
        previous, last_numbered = latest.get(author), numbered.get((author, number - 1, total))
        if post.parent and post.parent.post_id:
            if author in (authors.get(post.parent.post_id), handle_key(post.parent.handle or "")):
                continues[post.post_id] = post.parent.post_id
        elif last_numbered and post.posted_at - last_numbered.posted_at <= _NUMBERED_WITHIN:
            continues[post.post_id] = last_numbered.post_id
        elif previous and not post.parent and timedelta() <= _gap(previous, post) <= _SENT_TOGETHER:
            continues[post.post_id] = previous.post_id
        latest[author], authors[post.post_id] = post, author
        if number:
            numbered[author, number, total] = post
    return continues


def thread_roots(continues: dict[str, str]) -> dict[str, str]:
    """`continues` is in time order, as `find_threads` gives it."""
    roots: dict[str, str] = {}
    for post_id, previous in continues.items():
        roots[post_id] = roots.get(previous, previous)
    return roots


def link_threads(db: Database, account_ids: Collection[int], window: Window) -> None:
    """Looks a day either way, since a thread can cross editions and those can arrive in any order."""
    around = Window(start=window.start - _NUMBERED_WITHIN, end=window.end + _NUMBERED_WITHIN)
    posts = posts_between(db, account_ids, around)
    roots = thread_roots(find_threads(posts.values()))
    older = dict(
        db.rows(
            "SELECT post_id, thread_id FROM posts WHERE post_id = ANY(%s) AND thread_id IS NOT NULL AND posted_at < %s",
            [list(set(roots.values())), window.start],
        )
    )
    links = [
        (post_id, older.get(roots[post_id], roots[post_id]) if post_id in roots else None)
        for post_id, post in posts.items()
        if post.posted_at >= window.start
    ]
    db.execute_many(
        "UPDATE posts SET thread_id = link.root, updated_at = now() FROM (VALUES %s) link (post_id, root) "
        "WHERE posts.post_id = link.post_id AND posts.thread_id IS DISTINCT FROM link.root",
        links,
    )
    # Posts of later editions may name one of these as their first, not having seen what came before.
    db.execute(
        "UPDATE posts SET thread_id = head.thread_id, updated_at = now() FROM posts head "
        "WHERE posts.thread_id = head.post_id AND head.post_id = ANY(%s) AND head.thread_id IS NOT NULL "
        "AND head.thread_id <> head.post_id",
        [list(roots)],
    )


def _number(post: Post) -> tuple[int, str]:
    """Its place in a numbered thread, and the total if it gives one."""
    words = [word for word in post.text.split() if not LINK.match(word)]
    found = (part_number(*words[:2]) or part_number(words[-1])) if words else None
    return found or (0, "")


def _gap(earlier: Post, later: Post) -> timedelta:
    """Times on the whole minute may have been rounded, so they say nothing about seconds."""
    if earlier.posted_at.second == later.posted_at.second == 0:
        return timedelta.max
    return later.posted_at - earlier.posted_at
