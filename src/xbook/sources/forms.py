"""One reader for each form of row, chosen by the row's keys. docs/input.md shows the forms."""

import re

from xbook.posts import Embedded, Post, Profile
from xbook.sources import rows
from xbook.sources.rows import Entry, Row

_STATUS = re.compile(r"https?://(?:\w+\.)?(?:twitter|x)\.com/(\w+|i/web)/status(?:es)?/(\d+)\S*", re.I)
_QUOTE_MARK = re.compile(r"(?<!\S)QT @(\w{1,30})(?::?\s+|$)", re.ASCII)
_MEDIA = re.compile(r"https?://(?:pbs|video)\.twimg\.com/")


def read_row(row: Row) -> Entry:
    if "screen_name" in row:
        return _flat_row(row)
    if "posted_at" in row or "post_id" in row:
        return _xbook_row(row)
    raise ValueError(
        "it is in no form that xbook reads. A row needs screen_name, time and text, or handle, posted_at and text"
    )


def read_feed_row(account: Row, row: Row) -> Entry:
    """A post of a feed snapshot, which lists posts under their account."""
    profile = Profile(
        handle=rows.text_in(account, "handle"),
        display_name=account.get("name") or None,
        bio=account.get("bio") or None,
    )
    text, posted_at = rows.unescaped(rows.text_in(row, "text")).strip(), rows.time_in(row, "createdAt")
    post_id = rows.post_id_in(row, "id", profile.handle, posted_at, text)
    quoted_id = rows.id_in(row, "quotedTweetId")
    quoted = Embedded(post_id=quoted_id) if quoted_id or row.get("isQuote") is True else None
    parent, repost = rows.addressee(text), rows.split_repost(text)
    post = Post(
        post_id=post_id,
        handle=profile.handle,
        posted_at=posted_at,
        kind="repost" if repost else rows.kind_of(quoted, parent),
        text="" if repost else text,
        embedded=Embedded(handle=repost[0], text=repost[1], quoted=quoted) if repost else quoted,
        parent=parent,
        url=row.get("url") or _address(profile.handle, row),
        engagement=rows.engagement_in(row, reposts="retweets"),
    )
    return Entry(post, profile)


def _flat_row(row: Row) -> Entry:
    """A row whose text holds everything: `RT @name words`, and `words <link> QT @name words`."""
    profile = Profile(handle=rows.text_in(row, "screen_name"), network_id=rows.id_in(row, "user_id"))
    whole, posted_at = rows.unescaped(rows.text_in(row, "text")).strip(), rows.time_in(row, "time")
    post_id = rows.post_id_in(row, "id", profile.handle, posted_at, whole)
    repost = rows.split_repost(whole)
    text, embedded = _split_quote(repost[1] if repost else whole)
    url = row.get("link")
    if repost:
        # Here the link leads to the original, and the id is the repost's.
        linked = _STATUS.match(str(url))
        original_id = linked[2] if linked and linked[2] != post_id else None
        embedded = Embedded(post_id=original_id, handle=repost[0], text=text, quoted=embedded)
        text, url = "", None
    parent = rows.addressee(text)
    post = Post(
        post_id=post_id,
        handle=profile.handle,
        posted_at=posted_at,
        kind="repost" if repost else rows.kind_of(embedded, parent),
        text=text,
        embedded=embedded,
        parent=parent,
        url=url or _address(profile.handle, row),
        engagement=rows.engagement_in(row, reposts="retweets"),
    )
    return Entry(post, profile)


def _xbook_row(row: Row) -> Entry:
    """What `xbook posts` prints."""
    profile = Profile(handle=rows.text_in(row, "handle"), display_name=row.get("display_name"), bio=row.get("bio"))
    text, posted_at = rows.text_in(row, "text"), rows.time_in(row, "posted_at")
    embedded, parent = (Embedded.model_validate(row[key]) if row.get(key) else None for key in ("embedded", "parent"))
    post = Post(
        post_id=rows.post_id_in(row, "post_id", profile.handle, posted_at, text),
        handle=profile.handle,
        posted_at=posted_at,
        kind=row.get("kind") or rows.kind_of(embedded, parent),
        text=text,
        embedded=embedded,
        parent=parent,
        url=row.get("url"),
        engagement=row.get("engagement"),
    )
    if post.kind == "repost" and text:
        raise ValueError("a repost has no words of its own. Move its text to embedded.text")
    return Entry(post, profile)


def _split_quote(text: str) -> tuple[str, Embedded | None]:
    mark = _QUOTE_MARK.search(text)
    if not mark:
        return _without_media(text), None
    own, handle, quoted_id = _without_media(text[: mark.start()]), mark[1], None
    if links := list(_STATUS.finditer(own)):
        # The link keeps the handle of the day, so it may differ from the one after QT.
        link = next((link for link in reversed(links) if link[1].lower() == handle.lower()), links[-1])
        quoted_id = link[2]
        if link.end() == len(own):
            own = _without_media(own[: link.start()])
    return own, Embedded(post_id=quoted_id, handle=handle, text=_without_media(text[mark.end() :]))


def _without_media(text: str) -> str:
    """The collector appended these links; the author did not write them."""
    end = len(text)
    for word in reversed(list(re.finditer(r"\S+", text))):
        if not _MEDIA.match(word[0]):
            break
        end = word.start()
    return text[:end].strip()


def _address(handle: str, row: Row) -> str | None:
    post_id = rows.id_in(row, "id")
    return f"https://x.com/{handle}/status/{post_id}" if post_id and post_id.isdigit() else None
