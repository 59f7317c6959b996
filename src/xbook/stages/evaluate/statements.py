"""A book's sentences, and the words by which they are compared with posts."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from xbook.book.snapshot import Material
from xbook.book.text import (
    Block,
    Citation,
    Mention,
    Paragraph,
    Quote,
    Spans,
    Words,
    lines_in,
    plain,
    split_sentences,
)
from xbook.language.phrases import stem
from xbook.language.sentences import LINK, is_finished
from xbook.language.tagging import lexicon
from xbook.posts import Post

_FUNCTION_TAGS = ("DT", "IN", "CC", "TO", "PRP", "MD", "W", "EX", "RB", "PDT")
_AUXILIARIES = re.compile(r"is|are|was|were|be|been|being|has|have|had|do|does|did")
_ROOT_LETTERS = 5


class Statement(NamedTuple):
    spans: Spans
    posts: list[Post]
    """Those that it quotes or cites."""

    @property
    def own_words(self) -> str:
        """Anything that code pasted stands as a comma."""
        return "".join(span.text if isinstance(span, Words) else " , " for span in self.spans)

    @property
    def named(self) -> list[str]:
        return [span.handle for span in self.spans if isinstance(span, Mention)]


def statements_in(blocks: Iterable[Block], material: Material) -> Iterator[Statement]:
    for line in lines_in(blocks):
        for spans in split_sentences(line, is_finished):
            cited = (span.post_id for span in spans if isinstance(span, Quote | Citation))
            yield Statement(spans, [material.posts[post_id] for post_id in cited if post_id in material.posts])


def is_lead_in(block: Block | None) -> bool:
    return isinstance(block, Paragraph) and plain(block.spans).endswith(":")


def content_roots(text: str) -> list[str]:
    """Cut short, so that "censoring" meets "censorship"."""
    words = re.findall(r"[^\W_]{2,}", LINK.sub(" ", text).lower())
    return list(filter(None, map(_root, words)))


@lru_cache(maxsize=16384)
def _root(word: str) -> str | None:
    if lexicon().get(word, "").startswith(_FUNCTION_TAGS) or _AUXILIARIES.fullmatch(word):
        return None
    return re.sub(r"(?<=\w{3})(?:ing|ed|e)$", "", stem(word))[:_ROOT_LETTERS]


def post_roots(post: Post) -> set[str]:
    # A hashtag or a handle runs its words together.
    text = f"{post.handle} {post.text} {post.context}"
    return {*content_roots(text), *content_roots(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))}


def shares_language(material: Material) -> bool:
    """Prose asked for in a given language may have no word in common with its posts."""
    return (material.snapshot.voice.language or "English").lower() in ("english", "en")
