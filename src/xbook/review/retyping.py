"""Reads a reviewer's text under the rules that bind a model's: code still owns quotes, speakers and numbers."""

import re
from collections.abc import Sequence

from xbook.book.checks import line_faults, quote_fault
from xbook.book.edition import Book, Chapter
from xbook.book.markdown_check import Stored, check_markdown
from xbook.book.markdown_parse import parse_markdown
from xbook.book.prose import Sources, Unsupported, label_fault, read_sentence
from xbook.book.snapshot import Material
from xbook.book.text import Figure, Label, Mention, Quote, Spans, cited_in, lines_in, quotes_in
from xbook.language.sentences import squeezed
from xbook.render.files import render
from xbook.review.pieces import Piece, with_piece
from xbook.stages.evaluate.assembly import assemble

_TITLE_WORDS = 16


def retyped(book: Book, chapter: Chapter, piece: Piece, text: str, material: Material) -> Chapter:
    """The chapter with `text` in place of the piece, which no text cuts. Raises Unsupported."""
    if not text.strip() and piece.kind in ("title", "brief"):
        raise Unsupported(f"A chapter needs its {piece.kind}.")
    spans = _read(piece, text, _sources(book, chapter, material)) if text.strip() else ()
    if faults := line_faults(spans, material):
        raise Unsupported(f"A check failed: {faults[0]}.")
    edited = with_piece(chapter, piece, spans)
    if not cited_in(edited.blocks):
        raise Unsupported("The chapter would cite no post. Drop it instead.")
    if faults := sorted(_faults_as_printed([edited], material) - _faults_as_printed([chapter], material)):
        raise Unsupported(f"A check failed: {faults[0]}.")
    return edited


def _sources(book: Book, chapter: Chapter, material: Material) -> Sources:
    spans = [span for line in lines_in(chapter.content) for span in line]
    named = [span.handle for span in spans if isinstance(span, Mention)]
    return Sources(
        material,
        aliases={str(source.number): source.post_id for source in book.sources},
        figures=[span for span in spans if isinstance(span, Figure)],
        accounts=[*named, *(material.posts[post_id].handle for post_id in chapter.sources)],
    )


def _read(piece: Piece, text: str, sources: Sources) -> Spans:
    first = piece.spans[0] if piece.spans else None
    if piece.kind == "quote" and isinstance(first, Quote):
        return (_requoted(first, text, sources.material), *piece.spans[1:])
    if piece.kind in ("title", "heading"):
        if fault := label_fault(text, sources.posts, _TITLE_WORDS, sources.material.snapshot.voice.language):
            raise Unsupported(f"A {piece.kind} {fault}.")
        return (Label(text=squeezed(text)),)
    return read_sentence(text, sources)


def _requoted(quote: Quote, text: str, material: Material) -> Quote:
    """The stored words, whatever white space the reviewer typed."""
    match = re.search(r"\s+".join(map(re.escape, text.split())), material.posts[quote.post_id].text)
    requoted = quote.model_copy(update={"text": match[0]}) if match else None
    if requoted is None or quote_fault(requoted, material.posts):
        raise Unsupported(f"A quote is whole sentences, word for word and unbroken, of post {quote.post_id}.")
    return requoted


def _faults_as_printed(chapters: Sequence[Chapter], material: Material) -> set[str]:
    """What `xbook check` would say, which also reads a sentence against the quote that it introduces."""
    book = assemble(material, chapters)
    fragments = [quote.text for quote in quotes_in(book.blocks) if quote.fragment]
    stored = Stored(material.posts, {}, dict.fromkeys(material.posts, fragments))
    findings = check_markdown(parse_markdown(render(book, "book.md")), stored)
    return {fault.partition(": ")[2] for fault in findings.faults}
