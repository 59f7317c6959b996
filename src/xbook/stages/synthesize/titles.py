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
    is_bare = len(first.roots) == 1
    seconds = [name for name in names[1:4] if name.is_specific]
    # One account's best phrase may fill out a bare word, unless an adjective could carry that account's opinion.
    own = next((name for name in seconds if name.accounts == 1 and (name.posts > 1 or len(name.roots) > 1)), None)
    for second in seconds:
        title = f"{first.text} and {second.text}"
        is_shared = second.accounts > 1 or (is_bare and second is own and not second.has_adjective)
        is_telling = second.score >= first.score * (_AFTER_A_WORD if is_bare else _AFTER_A_PHRASE)
        if is_shared and is_telling and len(title.split()) <= _LONGEST_WORDS:
            return title
    return first.text


def story_title(names: Sequence[Name], posts: Sequence[Post]) -> str:
    authors = list(dict.fromkeys(post.handle for post in posts))
    return capitalised(phrase_title(names) or f"From {series(authors[:3])}")
