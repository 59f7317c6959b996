"""Titles from ranked noun phrases."""

from collections.abc import Sequence

from xbook.book.wording import capitalised, series
from xbook.language.naming import Name
from xbook.posts import Post

# A second phrase joins the first only if it is nearly as telling.
_SECOND_PHRASE = 0.2
_LONGEST_WORDS = 8


def phrase_title(names: Sequence[Name]) -> str:
    """One phrase, or two joined by "and". Empty where there is none."""
    if not names:
        return ""
    first, others = names[0], names[1:2]
    for second in others:
        title = f"{first.text} and {second.text}"
        is_bare = len(first.stems) == 1
        is_telling = second.score >= first.score * (_SECOND_PHRASE / 2 if is_bare else _SECOND_PHRASE * 2)
        if is_telling and len(title.split()) <= _LONGEST_WORDS:
            return title
    return first.text


def story_title(names: Sequence[Name], posts: Sequence[Post]) -> str:
    authors = list(dict.fromkeys(post.handle for post in posts))
    return capitalised(phrase_title(names) or f"From {series(authors[:3])}")
