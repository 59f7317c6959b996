"""The text of a post that gets embedded."""

import hashlib
import re

from xbook.posts import Post

_LINKS_AND_MENTIONS = re.compile(r"https?://\S+|(?<!\w)@\w+")


def plain_text(text: str) -> str:
    """Links and mentions would group posts by their habits, not by their subject."""
    return " ".join(_LINKS_AND_MENTIONS.sub(" ", text).split())


def subject_text(post: Post) -> str:
    """What a post is about, which includes the words that it reposts or quotes."""
    return plain_text(f"{post.text}\n{post.context}")


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
