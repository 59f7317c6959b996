"""Reposts, quotes and media as collectors write them into a post's text."""

import re

from xbook.sources.links import STATUS_LINK
from xbook.sources.rows import Row

_QUOTE_MARK = re.compile(r"QT(?<!\SQT)\s+@([A-Za-z0-9_]{1,30})(?::?\s+|$)")
_MEDIA = re.compile(r"https?://(?:pbs|video)\.twimg\.com/")
_MOST_MEDIA = 50


def split_quote(text: str) -> tuple[str, Row | None]:
    """`words <link> QT @name words`: the first words, and the fields of the post that they quote."""
    mark = _QUOTE_MARK.search(text)
    if not mark:
        return _without_media(text), None
    own, handle, quoted_id = _without_media(text[: mark.start()]), mark[1], None
    if links := list(STATUS_LINK.finditer(own)):
        # The link keeps the handle of the day, so it may differ from the one after QT.
        link = next((link for link in reversed(links) if link[1].lower() == handle.lower()), links[-1])
        quoted_id = link[2]
        if link.end() == len(own):
            own = _without_media(own[: link.start()])
    return own, {"post_id": quoted_id, "handle": handle, "text": _without_media(text[mark.end() :])}


def _without_media(text: str) -> str:
    """The collector appended these links; the author did not write them."""
    text = text.strip()
    if ".twimg.com/" not in text:
        return text
    for _ in range(min(text.count(".twimg.com/"), _MOST_MEDIA)):
        *before, last = text.rsplit(None, 1)
        if not _MEDIA.match(last):
            break
        text = before[0] if before else ""
    return text
