"""Takes sentences and quotes out of a book's prose, with the words that led up to them."""

import re
from collections.abc import Iterator, Sequence

from xbook.book.text import (
    Block,
    BlockQuote,
    Blocks,
    Bullets,
    Citation,
    Figure,
    Label,
    Mention,
    Paragraph,
    Quote,
    Span,
    Spans,
    Words,
    joined,
    plain,
    split_sentences,
    without_empty_sections,
)
from xbook.upkeep.forgetting.removal import Removal

_SENTENCE_END = re.compile(r"[.!?…。！？][)”’]*$")


class Cutter:
    def __init__(self, removal: Removal, *, by_model: bool) -> None:
        self._removal, self._tombstones = removal, removal.tombstones
        self._by_model = by_model

    def blocks(self, blocks: Blocks) -> Blocks:
        kept: list[Block] = []
        follows_a_cut = False
        for passage in _passages(blocks):
            left = self._passage(passage, follows_a_cut)
            follows_a_cut = not left
            kept += left
        return without_empty_sections(kept)

    def line(self, spans: Spans) -> Spans:
        """A sentence that names nobody goes with the one before it, whose speaker it would lose."""
        sentences, kept, follows_a_cut = list(split_sentences(spans, _SENTENCE_END.search)), [], False
        for sentence in sentences:
            is_leaning = self._by_model or any(isinstance(span, Quote | Citation) for span in sentence)
            is_leaning = is_leaning and not any(isinstance(span, Mention) for span in sentence)
            follows_a_cut = self._must_go(sentence) or (follows_a_cut and is_leaning)
            kept += [] if follows_a_cut else [sentence]
        return spans if len(kept) == len(sentences) else joined(kept)

    def _passage(self, passage: Sequence[Block], follows_a_cut: bool) -> list[Block]:
        match passage:
            case [Paragraph() as paragraph]:
                return [Paragraph(spans=spans)] if (spans := self.line(paragraph.spans)) else []
            case [Bullets() as bullets]:
                items = tuple(filter(None, map(self.line, bullets.items)))
                return [Bullets(items=items)] if items else []
            case [BlockQuote() as quoted]:
                note = () if self._must_go(quoted.note) else quoted.note
                return [] if self._must_go((quoted.quote,)) else [quoted.model_copy(update={"note": note})]
            case [Paragraph() as lead_in, BlockQuote() as quoted]:
                left = self._passage([quoted], follows_a_cut)
                return [lead_in, *left] if left and not (follows_a_cut or self._must_go(lead_in.spans)) else left
            case [_]:
                return list(passage)
        # A change of mind stands on both of its quotes.
        parts = [self._passage([block], False) for block in passage]
        return [block for part in parts for block in part] if [[block] for block in passage] == parts else []

    def _must_go(self, sentence: Spans) -> bool:
        own = "".join(span.text if isinstance(span, Words | Figure) else " | " for span in sentence)
        return any(map(self._is_forgotten, sentence)) or self._removal.wording.is_repeated_in(own)

    def _is_forgotten(self, span: Span) -> bool:
        removal, gone = self._removal, self._tombstones.post_ids
        match span:
            case Quote():
                return span.post_id in gone
            case Citation():
                return span.post_id in gone or (self._by_model and span.post_id in removal.carriers)
            case Mention():
                return self._tombstones.has_handle(span.handle)
            case Figure():
                # Its other arguments are numbers, claims and sides, which a short id or a handle could equal.
                posts = span.about if span.name in ("said", "authors", "time", "date", "gap", "echoes") else ()
                handle = span.about[-1] if "chapter_posts_by" in (span.name, *span.about) else None
                return not gone.isdisjoint(posts) or self._tombstones.has_handle(handle)
            case Label():
                return removal.shows_in(span.text)
        return False


def _passages(blocks: Blocks) -> Iterator[Sequence[Block]]:
    """Each block, a quote with its lead-in, or the two of those that show a change of position on a claim."""
    start = 0
    while start < len(blocks):
        first, length = blocks[start], 1
        if isinstance(first, Paragraph) and _leads_in(blocks[start : start + 2]):
            names_a_claim = any(isinstance(span, Label) for span in first.spans)
            length = 4 if names_a_claim and _leads_in(blocks[start + 2 : start + 4]) else 2
        yield blocks[start : start + length]
        start += length


def _leads_in(pair: Sequence[Block]) -> bool:
    match pair:
        case [Paragraph(spans=spans), BlockQuote()]:
            return plain(spans).endswith(":")
    return False
