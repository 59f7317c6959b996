"""One post of a page, with the posts that it reposts, quotes and answers."""

import re

from xbook.posts import Embedded, Engagement, Post
from xbook.sources import rows
from xbook.sources.api_v2.includes import Includes
from xbook.sources.links import Link, author_linked, links_in, without_cut_link, written_text
from xbook.sources.rows import Entry, Row

_ARTICLE_LINK = re.compile(r"https?://(?:\w+\.)?(?:twitter|x)\.com/\w+/article/\d+\S*")


def read_post(row: Row, includes: Includes) -> Entry:
    profile = includes.author_of(row)
    if profile is None:
        raise ValueError("it names no author. Fetch it with expansions=author_id")
    if row.get("created_at") is None:
        raise ValueError("it has no created_at. Fetch it again with created_at among its fields")
    version_id, references = rows.id_in(row, "id"), _references(row)
    if version_id is None:
        raise ValueError("it has no id. Fetch it again")
    text, reposted = _words(row), _reposted(row, includes)
    quoted, parent = _quoted(row, includes), None
    if "replied_to" in references and not reposted:
        parent = _parent(row, references["replied_to"], includes, profile.handle)
    post = Post(
        post_id=first_id(row) or version_id,
        handle=profile.handle,
        posted_at=rows.time_in(row, "created_at"),
        kind="repost" if reposted else rows.kind_of(quoted, parent),
        text="" if reposted else text,
        embedded=reposted or quoted,
        parent=parent,
        url=rows.address(profile.handle, version_id),
        engagement=_engagement(rows.object_in(row, "public_metrics")),
    )
    history = _history(row)
    return Entry(post, profile, version=history.index(version_id) if version_id in history else len(history))


def first_id(row: Row) -> str | None:
    """Each edit gets a new id, so a post is known by its first."""
    return next(iter(_history(row)), None) or rows.id_in(row, "id")


def _history(row: Row) -> list[str | None]:
    ids = row.get("edit_history_tweet_ids") or row.get("edit_history_post_ids")
    return [rows.id_in({"edit id": entry}, "edit id") for entry in ids] if isinstance(ids, list) else []


def _references(row: Row) -> dict[str, Row]:
    found = {str(item.get("type")): item for item in rows.objects_in(row, "referenced_tweets", "referenced_posts")}
    return found | {"retweeted": found["reposted"]} if "reposted" in found else found


def _links(holder: Row) -> list[Link]:
    return links_in(rows.objects_in(rows.object_in(holder, "entities"), "urls"))


def _words(row: Row) -> str:
    """Past 280 characters `text` is cut, and the note holds the whole."""
    note = rows.object_in(row, "note_tweet", "note_post")
    holder = note if note.get("text") else row
    appended = [rows.id_in(row, "id"), rows.id_in(_references(row).get("quoted", {}), "id"), *_history(row)]
    text = written_text(rows.text_in(holder, "text"), _links(holder), appended)
    article = rows.object_in(row, "article")
    body = article.get("plain_text") or article.get("text") or article.get("preview_text")
    if parts := [part.strip() for part in (article.get("title"), body) if isinstance(part, str) and part.strip()]:
        return "\n\n".join(filter(None, [_ARTICLE_LINK.sub("", text).strip(), *parts]))
    return text


def _referred(reference: Row, includes: Includes, handle: str | None) -> Embedded:
    """`handle` is the author as the referring post gives it."""
    post_id, original = rows.id_in(reference, "id"), includes.post(reference)
    if original is None:
        return Embedded(post_id=post_id, handle=handle, unavailable=includes.is_unavailable(post_id) or None)
    user = includes.user_of(original)
    return Embedded(
        post_id=first_id(original),
        handle=user["username"] if user else includes.handle_by_id(original.get("author_id")) or handle,
        text=_words(original),
    )


def _quoted(row: Row, includes: Includes) -> Embedded | None:
    reference = _references(row).get("quoted")
    if reference is None:
        return None
    links = _links(row) + _links(rows.object_in(row, "note_tweet", "note_post"))
    return _referred(reference, includes, author_linked(links, rows.id_in(reference, "id")))


def _reposted(row: Row, includes: Includes) -> Embedded | None:
    references = _references(row)
    # Where references were not requested, the text is the only sign of a repost.
    copy = rows.split_repost(_words(row)) if "retweeted" in references or not references else None
    if copy is None and "retweeted" not in references:
        return None
    reference = references.get("retweeted", {})
    embedded = _referred(reference, includes, copy[0] if copy else None)
    original = includes.post(reference) if reference else None
    quoted = (original and _quoted(original, includes)) or _quoted(row, includes)
    if original is None and copy:
        embedded = Embedded.model_validate(dict(embedded) | {"text": without_cut_link(copy[1])})
    return embedded.model_copy(update={"quoted": quoted})


def _parent(row: Row, reference: Row, includes: Includes, own_handle: str) -> Embedded:
    user_id = row.get("in_reply_to_user_id")
    handle = rows.object_in(row, "in_reply_to_user").get("username") or includes.handle_by_id(user_id)
    to_self = user_id is not None and user_id == row.get("author_id")
    return _referred(reference, includes, handle or (own_handle if to_self else None))


def _engagement(metrics: Row) -> Engagement | None:
    if not metrics:
        return None
    return Engagement(
        likes=metrics.get("like_count") or 0,
        reposts=metrics.get("repost_count") or metrics.get("retweet_count") or 0,
        replies=metrics.get("reply_count") or 0,
    )
