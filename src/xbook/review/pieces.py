"""A chapter as the pieces that a reviewer reads and replaces: its title, its brief, and each sentence or quote."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

from xbook.book.edition import Chapter
from xbook.book.text import (
    Block,
    BlockQuote,
    Blocks,
    Bullets,
    Citation,
    Heading,
    Label,
    Paragraph,
    Quote,
    Spans,
    cited_in,
    closed_up,
    joined,
    plain,
    split_sentences,
    without_empty_sections,
)

Kind = Literal["title", "brief", "heading", "sentence", "quote"]

_FINISHED = re.compile(r"[.!?。！？][”’)]*$")


@dataclass(frozen=True)
class Piece:
    key: str
    """As in 2.title, 2.brief and 2.7."""
    kind: Kind
    spans: Spans

    @property
    def post_ids(self) -> list[str]:
        return cited_in([Paragraph(spans=self.spans)])

    def typed(self, aliases: Mapping[str, object]) -> str:
        """The text that a reviewer edits. `aliases` gives each post's citation, by id."""
        return self.spans[0].text if self.kind == "quote" else as_typed(self.spans, aliases)


def as_typed(spans: Spans, aliases: Mapping[str, object]) -> str:
    parts = []
    for span, punctuation in closed_up(spans):
        parts.append(f"“{span.text}”{punctuation}" if isinstance(span, Quote) else span.text)
        if isinstance(span, Quote | Citation) and span.post_id in aliases:
            parts.append(f"[{aliases[span.post_id]}]")
    return "".join(parts)


def sentences_of(line: Spans) -> Iterator[Spans]:
    return split_sentences(line, _FINISHED.search)


def pieces_of(chapter: Chapter) -> list[Piece]:
    return [
        Piece(f"{chapter.number}.title", "title", (Label(text=chapter.title),)),
        Piece(f"{chapter.number}.brief", "brief", chapter.summary),
        *pieces_in(chapter.blocks, str(chapter.number)),
    ]


def pieces_in(blocks: Sequence[Block], section: str) -> list[Piece]:
    pieces: list[Piece] = []

    def keep(piece: Piece) -> Spans:
        pieces.append(piece)
        return piece.spans

    _rebuilt(blocks, section, keep)
    return pieces


def with_piece(chapter: Chapter, old: Piece, spans: Spans) -> Chapter:
    """With no spans, the piece is cut."""
    if old.kind == "title":
        return chapter.model_copy(update={"title": plain(spans)})
    if old.kind == "brief":
        return chapter.model_copy(update={"summary": spans})
    blocks = _rebuilt(chapter.blocks, str(chapter.number), lambda piece: spans if piece == old else piece.spans)
    return chapter.model_copy(update={"blocks": blocks})


def _rebuilt(blocks: Sequence[Block], section: str, replace: Callable[[Piece], Spans]) -> Blocks:
    numbers = count(1)

    def piece(kind: Kind, spans: Spans) -> Spans:
        return replace(Piece(f"{section}.{next(numbers)}", kind, spans))

    kept: list[Block] = []
    for block in blocks:
        if rebuilt := _block(block, piece):
            kept.append(rebuilt)
        elif isinstance(block, BlockQuote) and kept and isinstance(last := kept[-1], Paragraph):
            # A sentence that introduced the quote must not come to introduce the next.
            rest = joined(sentence for sentence in sentences_of(last.spans) if not plain(sentence).endswith(":"))
            kept[-1:] = [Paragraph(spans=rest)] if rest else []
    return without_empty_sections(kept)


def _block(block: Block, piece: Callable[[Kind, Spans], Spans]) -> Block | None:
    def line(spans: Spans) -> Spans:
        return joined(piece("sentence", sentence) for sentence in sentences_of(spans))

    match block:
        case Heading():
            return Heading(text=text) if (text := plain(piece("heading", (Label(text=block.text),)))) else None
        case Paragraph():
            return Paragraph(spans=spans) if (spans := line(block.spans)) else None
        case Bullets():
            return Bullets(items=items) if (items := tuple(filter(None, map(line, block.items)))) else None
    spans = piece("quote", (block.quote, *block.note))
    return block.model_copy(update={"quote": spans[0]}) if spans else None
