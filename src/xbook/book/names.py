"""Finds the names in a model's text that its posts do not hold."""

import re
from collections.abc import Iterable

from xbook.book.wording import MONTHS
from xbook.language.phrases import stem
from xbook.language.tagging import is_common_word
from xbook.posts import Post

_CAPITALISED = re.compile(r"(?<![\w@-])[A-Z][a-z]{2,}")
_DERIVED = re.compile(r"(?:ing|ed|ly|ness|tions?|ments?|ers)$")
# Enough for "Democrats" to follow from "Democratic".
_SHARED_LETTERS = 6


def unknown_name(text: str, posts: Iterable[Post]) -> str | None:
    """A capitalised word that is neither an ordinary one, nor in the posts or their handles."""
    names = [
        word
        for word in _CAPITALISED.findall(text)
        if not (word in MONTHS or is_common_word(word) or is_common_word(stem(word)) or _is_derived(word))
    ]
    known = " ".join(map(_all_words, posts)).lower() if names else ""
    return next((name for name in names if stem(name)[:_SHARED_LETTERS] not in known), None)


def _is_derived(word: str) -> bool:
    root = _DERIVED.sub("", word)
    return root != word and any(map(is_common_word, (root, f"{root}e", root[:-1])))


def _all_words(post: Post) -> str:
    handles = (other.handle or "" for other in (post.embedded, post.parent) if other)
    return " ".join([post.handle, *handles, post.text, post.context, (post.parent and post.parent.text) or ""])
