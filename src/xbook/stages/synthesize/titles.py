"""Titles from ranked noun phrases."""

from collections.abc import Sequence

from xbook.book.wording import capitalised, series
from xbook.language.naming import Name
from xbook.posts import Post

# A second phrase joins the first only if it is nearly as telling.
_AFTER_A_WORD, _AFTER_A_PHRASE = 0.08, 0.4
_LONGEST_WORDS = 7


def phrase_title(names: Sequence[Name]) -> str:
    """One phrase, or two joined by "and". Empty where there is none."""
    if not names:
        return ""
    first = names[0]
    is_bare = len(first.stems) == 1
    for second in [name for name in names[1:4] if name.is_specific]:
        title = f"{first.text} and {second.text}"
        # A phrase that one account uses may fill out a bare word, but does not speak for the others.
        is_shared = second.accounts > 1 or (is_bare and (second.posts > 1 or len(second.stems) > 1))
        is_telling = second.score >= first.score * (_AFTER_A_WORD if is_bare else _AFTER_A_PHRASE)
        if is_shared and is_telling and len(title.split()) <= _LONGEST_WORDS:
            return title
    return first.text


def story_title(names: Sequence[Name], posts: Sequence[Post]) -> str:
    authors = list(dict.fromkeys(post.handle for post in posts))
    return capitalised(phrase_title(names) or f"From {series(authors[:3])}")
