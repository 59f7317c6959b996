"""The words of a book that give the reader nothing."""

from collections.abc import Iterator
from itertools import pairwise

from xbook.book.edition import Book, Chapter
from xbook.book.snapshot import Material
from xbook.book.text import BlockQuote, Citation, Words, plain
from xbook.language.passages import QUOTABLE, best_passage
from xbook.language.sentences import word_count
from xbook.stages.evaluate.statements import (
    Statement,
    content_roots,
    is_lead_in,
    post_roots,
    shares_language,
    statements_in,
)

_SAID_BEFORE = 0.8
_FEWEST_ROOTS = 4


def padded_share(book: Book, material: Material) -> float:
    """Of the chapters' words: empty sentences, repeats, and quotes that say nothing alone."""
    words = padded = 0
    said: dict[str, list[set[str]]] = {}
    for chapter in book.chapters:
        slight = set(_slight_quotes(chapter, material))
        for block in chapter.blocks:
            statements = list(statements_in([block], material))
            for statement, is_empty in zip(statements, _empties(statements, material), strict=True):
                count = word_count(plain(statement.spans))
                is_slight = any(post.post_id in slight for post in statement.posts)
                words += count
                padded += count * (_repeats(statement, said) or is_slight or is_empty)
    return padded / max(1, words)


def _repeats(statement: Statement, said: dict[str, list[set[str]]]) -> bool:
    """It says little that the book has not said of the same post. Adds it to `said`."""
    roots = set(content_roots(plain(statement.spans)))
    earlier = [before for post in statement.posts for before in said.get(post.post_id, [])]
    for post in statement.posts:
        said.setdefault(post.post_id, []).append(roots)
    return len(roots) >= _FEWEST_ROOTS and any(len(roots & before) >= _SAID_BEFORE * len(roots) for before in earlier)


def _empties(paragraph: list[Statement], material: Material) -> list[bool]:
    """A paragraph may open with a sentence that cites nothing, if the next one bears it out."""
    empties = [_is_empty(statement, material) for statement in paragraph]
    if len(paragraph) > 1 and not paragraph[0].posts and paragraph[1].posts and not empties[1]:
        empties[0] = False
    return empties


def _is_empty(statement: Statement, material: Material) -> bool:
    """It has no quote, name or figure, and nothing from a post that it cites."""
    if not all(isinstance(span, Words | Citation) for span in statement.spans) or plain(statement.spans).endswith(":"):
        return False
    if not shares_language(material):
        return not statement.posts
    roots = content_roots(statement.own_words)
    return all(post_roots(post).isdisjoint(roots) for post in statement.posts)


def _slight_quotes(chapter: Chapter, material: Material) -> Iterator[str]:
    """Block quotes of greetings, promotion and remarks that need a missing context."""
    for before, block in pairwise([None, *chapter.blocks]):
        post = material.posts.get(block.quote.post_id) if isinstance(block, BlockQuote) else None
        if post and not is_lead_in(before):
            passage = best_passage(post)
            if not passage or passage.quality < QUOTABLE:
                yield post.post_id
