"""What differs between two drafts, piece by piece."""

from difflib import SequenceMatcher
from typing import NamedTuple

from xbook.book.edition import Book
from xbook.book.short_text import as_line
from xbook.book.text import Quote
from xbook.review.pieces import Piece, as_typed, pieces_in, pieces_of


class Change(NamedTuple):
    is_added: bool
    text: str


def changes_between(old: Book, new: Book) -> list[Change]:
    before, after = _lines(old), _lines(new)
    changes: list[Change] = []
    for tag, old_start, old_end, start, end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if tag != "equal":
            changes += [Change(False, line) for line in before[old_start:old_end]]
            changes += [Change(True, line) for line in after[start:end]]
    return changes


def _lines(book: Book) -> list[str]:
    pieces = [piece for chapter in book.chapters for piece in pieces_of(chapter)]
    pieces += pieces_in([*book.changes, *book.short_items], "")
    coverage = [f"Coverage of @{entry.handle}: {entry.status}, posts: {entry.posts}" for entry in book.coverage]
    shorts = [f"In the {short.form}: {as_line(part.spans)}" for short in book.short_editions for part in short.parts]
    return [*map(_line, pieces), *coverage, *shorts]


def _line(piece: Piece) -> str:
    """Without source numbers, which any earlier change would shift."""
    if piece.kind == "quote" and isinstance(quote := piece.spans[0], Quote):
        return f"@{quote.speaker}: “{quote.text}”"
    return ("Chapter: " if piece.kind == "title" else "") + as_typed(piece.spans, {})
