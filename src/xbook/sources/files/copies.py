"""Copies of one post, as overlapping exports hold them."""

import re
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from xbook.posts import Post, handle_key
from xbook.sources.rows import Fault

# Exports differ in links, mentions, spacing and anything that an encoding can spoil.
_UNSTEADY = re.compile(r"https?://\S*|pic\.twitter\.com/\S*|@\w+|[\W_]")
_CUT_END = re.compile(r"\S{0,300}(?:…|\.\.\.)(?:\s+https?://\S+)*$")
_SHORTEST_CUT = 100
_MOST_APART = timedelta(days=1)


class Copy(NamedTuple):
    post: Post
    version: int
    place: str


def gist(text: str) -> str:
    """The letters of a text, less a last word that was cut."""
    return _UNSTEADY.sub("", text[:-400] + _CUT_END.sub("", text[-400:])).casefold()


def best_copy(copies: Sequence[Copy]) -> Post | Fault:
    """The newest edit. Of its copies, the one with the most engagement is the newest, and the longest is whole."""
    best = max(copies, key=_freshness)
    same_edit = [copy for copy in copies if copy.version == best.version]
    for other in copies:
        if difference := _difference(best, other):
            return Fault(
                f"{other.place}: its id {other.post.post_id} is also that of {best.place}, with another {difference}. "
                "Remove the wrong one, or give each its own id.",
                best.post.handle if difference != "author" else None,
            )
    whole = max(same_edit, key=lambda copy: (len(gist(copy.post.text)), copy is best))
    return best.post if whole is best else best.post.model_copy(update={"text": whole.post.text})


def freshness(post: Post, version: int) -> tuple[int, int, int, int]:
    return version, post.engagement.total if post.engagement else -1, len(post.text), len(post.context)


def _freshness(copy: Copy) -> tuple[int, int, int, int]:
    return freshness(copy.post, copy.version)


def _difference(one: Copy, other: Copy) -> str | None:
    if handle_key(one.post.handle) != handle_key(other.post.handle):
        return "author"
    if one.version != other.version:
        return None
    if abs(one.post.posted_at - other.post.posted_at) > _MOST_APART:
        return "time"
    shorter, longer = sorted((one.post.text, other.post.text), key=lambda text: len(gist(text)))
    was_cut = len(shorter) >= _SHORTEST_CUT or _CUT_END.search(shorter)
    return None if gist(shorter) == gist(longer) or (was_cut and gist(longer).startswith(gist(shorter))) else "text"
