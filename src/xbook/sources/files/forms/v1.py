"""A post of X's API v1.1, which is also how the account archive keeps it."""

from collections.abc import Callable
from datetime import datetime

from xbook.posts import Embedded, Post, Profile
from xbook.sources import rows
from xbook.sources.files.drafts import Draft, handle_from, no_author
from xbook.sources.files.forms.clock import Clock
from xbook.sources.links import STATUS_LINK, Link, author_linked, links_in, without_cut_link, written_text
from xbook.sources.rows import Entry, Row

WholeText = Callable[[datetime, str], str]
"""From a post's time and its text, perhaps cut, to its whole text."""


def is_v1(row: Row) -> bool:
    if "created_at" not in row or not ("text" in row or "full_text" in row):
        return False
    if "screen_name" in rows.object_in(row, "user"):
        return True
    return ("id_str" in row or "full_text" in row) and isinstance(row.get("entities"), dict)


def is_cut(row: Row) -> bool:
    return row.get("truncated") is True and "extended_tweet" not in row and "full_text" not in row


def v1_draft(row: Row, place: str, clock: Clock, author: Profile | None, whole_text: WholeText | None) -> Draft:
    user = rows.object_in(row, "user")
    if "screen_name" in user:
        author, handle, network_id = None, handle_from(user["screen_name"]), _id(user, "id")
    elif row.get("screen_name"):
        author = Profile(handle=handle_from(row["screen_name"]))
        handle, network_id = author.handle, None
    elif author:
        handle, network_id = author.handle, author.network_id
    else:
        raise no_author("Put the archive's account.js beside it")
    version_id = _id(row, "id")
    if version_id is None:
        raise ValueError("it has no id_str. Export it again")
    posted_at, history = clock.read(row.get("created_at"), "created_at", version_id, place), _history(row)
    post_id = history[0] if history else version_id

    def build() -> Entry:
        reposted, quoted = _reposted(row), _quoted(row)
        text, parent = ("", None) if reposted else (_words(row), _parent(row))
        post = Post(
            post_id=post_id,
            handle=handle,
            posted_at=posted_at,
            kind="repost" if reposted else rows.kind_of(quoted, parent),
            text=whole_text(posted_at, text) if whole_text and text else text,
            embedded=reposted or quoted,
            parent=parent,
            url=rows.address(handle, version_id),
            engagement=rows.engagement_in(row, "favorite_count", "retweet_count", "reply_count"),
        )
        return Entry(post, author or _profile(user), history.index(version_id) if version_id in history else 0)

    return Draft(place, handle, network_id, post_id, posted_at, build)


def _id(row: Row, key: str) -> str | None:
    """Tools that read JSON numbers as floats spoil `id`, and leave `id_str` whole."""
    return rows.id_in(row, f"{key}_str") or rows.id_in(row, key)


def _history(row: Row) -> list[str]:
    info = rows.object_in(row, "edit_info")
    first = rows.object_in(info, "initial") or rows.object_in(rows.object_in(info, "edit"), "editControlInitial")
    ids = first.get("editTweetIds") or rows.object_in(row, "edit_history").get("edit_tweet_ids")
    return [str(entry) for entry in ids] if isinstance(ids, list) else []


def _profile(user: Row) -> Profile:
    bio = user.get("description")
    links = links_in(rows.objects_in(rows.object_in(rows.object_in(user, "entities"), "description"), "urls"))
    return Profile(
        handle=handle_from(user["screen_name"]),
        network_id=_id(user, "id"),
        display_name=user.get("name") or None,
        bio=(written_text(bio, links) or None) if isinstance(bio, str) else None,
        follower_count=user.get("followers_count"),
        following_count=user.get("friends_count"),
    )


def _text_and_links(row: Row) -> tuple[str, list[Link]]:
    holder = rows.object_in(row, "extended_tweet") or row
    text = rows.text_in(holder, "full_text" if holder.get("full_text") else "text" if "text" in holder else "full_text")
    return text, links_in(rows.objects_in(rows.object_in(holder, "entities"), "urls", "media"))


def _words(row: Row) -> str:
    return written_text(*_text_and_links(row), [_id(row, "id"), _quoted_id(row)])


def _quoted_id(row: Row) -> str | None:
    if "is_quote_status" in row or "quoted_status" in row:
        return _id(row, "quoted_status_id") or _id(rows.object_in(row, "quoted_status"), "id")
    # The archive does not mark a quote: it ends with a link to the post quoted.
    text, links = _text_and_links(row)
    words = written_text(text, links, [_id(row, "id")]).rsplit(None, 1)
    link = STATUS_LINK.fullmatch(words[-1]) if words else None
    return link[2] if link else None


def _embedded(original: Row, handle: str | None) -> Embedded:
    return Embedded(
        post_id=next(iter(_history(original)), None) or _id(original, "id"),
        handle=rows.object_in(original, "user").get("screen_name") or handle,
        text=_words(original),
    )


def _quoted(row: Row) -> Embedded | None:
    quoted_id = _quoted_id(row)
    handle = author_linked(_text_and_links(row)[1], quoted_id)
    if original := rows.object_in(row, "quoted_status"):
        return _embedded(original, handle)
    return Embedded(post_id=quoted_id, handle=handle) if quoted_id or row.get("is_quote_status") is True else None


def _reposted(row: Row) -> Embedded | None:
    copy = rows.split_repost(_words(row))
    if original := rows.object_in(row, "retweeted_status"):
        return _embedded(original, copy[0] if copy else None).model_copy(update={"quoted": _quoted(original)})
    return Embedded(handle=copy[0], text=without_cut_link(copy[1]), quoted=_quoted(row)) if copy else None


def _parent(row: Row) -> Embedded | None:
    parent_id = _id(row, "in_reply_to_status_id")
    return Embedded(post_id=parent_id, handle=row.get("in_reply_to_screen_name") or None) if parent_id else None
