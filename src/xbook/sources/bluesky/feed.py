"""The items of an author's feed, as the lexicons under app.bsky.feed and app.bsky.embed define them."""

import hashlib
from datetime import datetime

from xbook.posts import Embedded, Engagement, Post, Profile
from xbook.sources.rows import Row, kind_of, object_in, objects_in, text_in, time_in

_LINK = "app.bsky.richtext.facet#link"
_POSTS = "/app.bsky.feed.post/"
_SIGNED_IN_ONLY = "!no-unauthenticated"
_NO_HANDLE = "handle.invalid"


def is_pinned(item: Row) -> bool:
    """A pinned post leads the feed, out of its order."""
    return str(object_in(item, "reason").get("$type")).endswith("#reasonPin")


def hides_from_the_public(actor: Row) -> bool:
    """The API serves such an account to anyone, and leaves it to clients to respect the wish."""
    return any(label.get("val") == _SIGNED_IN_ONLY and not label.get("neg") for label in objects_in(actor, "labels"))


def handle_of(actor: Row) -> str | None:
    handle = actor.get("handle")
    return handle if isinstance(handle, str) and handle != _NO_HANDLE else None


def read_item(item: Row, owner: Profile) -> Post:
    view, reason = object_in(item, "post"), object_in(item, "reason")
    uri, record = text_in(view, "uri"), object_in(view, "record")
    quoted = _quoted(view)
    if str(reason.get("$type")).endswith("#reasonRepost"):
        original = _embedded(view, record)
        # Older servers do not name the repost's own record.
        made_up = f"at://{owner.network_id}/app.bsky.feed.repost/{hashlib.sha256(uri.encode()).hexdigest()[:16]}"
        return Post(
            post_id=reason.get("uri") or made_up,
            handle=owner.handle,
            posted_at=time_in(reason, "indexedAt"),
            kind="repost",
            text="",
            embedded=original if original.unavailable else original.model_copy(update={"quoted": quoted}),
            url=_address(uri),
        )
    if object_in(view, "author").get("did") != owner.network_id:
        raise ValueError("it is another account's, and no repost")
    parent = _parent(item, record)
    return Post(
        post_id=uri,
        handle=owner.handle,
        posted_at=_time_of(view, record),
        kind=kind_of(quoted, parent),
        text=_words(record),
        embedded=quoted,
        parent=parent,
        url=_address(uri),
        engagement=Engagement(
            likes=view.get("likeCount") or 0, reposts=view.get("repostCount") or 0, replies=view.get("replyCount") or 0
        ),
    )


def _time_of(view: Row, record: Row) -> datetime:
    """The author's client sets createdAt to anything. The feed is ordered by the earlier of the two."""
    indexed = time_in(view, "indexedAt")
    try:
        return min(time_in(record, "createdAt"), indexed)
    except ValueError:
        return indexed


def _words(record: Row) -> str:
    """Clients shorten a link's text, and keep the address in a facet that counts UTF-8 bytes."""
    text = text_in(record, "text").encode(errors="replace")
    links = sorted(
        (start, end, feature["uri"])
        for facet in objects_in(record, "facets")
        for feature in objects_in(facet, "features")
        if feature.get("$type") == _LINK and isinstance(feature.get("uri"), str)
        if isinstance(start := object_in(facet, "index").get("byteStart"), int)
        if isinstance(end := object_in(facet, "index").get("byteEnd"), int)
    )
    parts, position = [], 0
    for start, end, address in links:
        if position <= start < end <= len(text) and _abbreviates(text[start:end].decode(errors="replace"), address):
            parts += [text[position:start].decode(errors="replace"), address]
            position = end
    return "".join([*parts, text[position:].decode(errors="replace")]).strip()


def _abbreviates(shown: str, address: str) -> bool:
    """A link can also sit behind ordinary words, which must stay as they were written."""

    def bare(link: str) -> str:
        return link.lower().removeprefix("https://").removeprefix("http://").removeprefix("www.")

    start = bare(shown).rstrip(".…")
    return "." in start and bare(address).startswith(start)


def _embedded(view: Row, record: Row) -> Embedded:
    author = object_in(view, "author")
    if not record or hides_from_the_public(author):
        return Embedded(post_id=view.get("uri"), unavailable=True)
    return Embedded(post_id=view.get("uri"), handle=handle_of(author), text=_words(record))


def _quoted(view: Row) -> Embedded | None:
    shown, reference = _record_in(object_in(view, "embed")), _record_in(object_in(object_in(view, "record"), "embed"))
    uri = shown.get("uri") or reference.get("uri")
    # Feeds, lists and starter packs are embedded in the same way.
    if _POSTS not in str(uri):
        return None
    return _embedded(shown, object_in(shown, "value")) if shown else Embedded(post_id=uri)


def _record_in(embed: Row) -> Row:
    """A quote with pictures wraps its record once more."""
    record = object_in(embed, "record")
    return object_in(record, "record") or record


def _parent(item: Row, record: Row) -> Embedded | None:
    if shown := object_in(object_in(item, "reply"), "parent"):
        return _embedded(shown, object_in(shown, "record"))
    reference = object_in(object_in(record, "reply"), "parent")
    return Embedded(post_id=reference.get("uri")) if reference else None


def _address(uri: str) -> str:
    """By DID, so that the link outlasts a change of handle."""
    did, _, key = uri.removeprefix("at://").partition(_POSTS)
    return f"https://bsky.app/profile/{did}/post/{key}"
