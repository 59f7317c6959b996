"""A book as a PDF. include/templates/book.typ sets it from JSON, so no text is ever read as markup."""

import json
from collections.abc import Iterator
from typing import Any, cast

import regex
import typst

from xbook.book.edition import Book, Source
from xbook.book.text import Block, BlockQuote, Blocks, Bullets, Citation, Heading, Label, Quote, Spans, closed_up
from xbook.render.characters import ems_of, is_right_to_left, lines_of, printable
from xbook.render.charts.canvas import Chart
from xbook.render.contents import Section, sections_of
from xbook.render.fonts import FAMILIES, fonts_for
from xbook.render.front_matter import FrontMatter
from xbook.resources import bundled

# Typst lets a word run off the page. It breaks the scripts that are written without spaces by itself.
_LONG_WORD = regex.compile(r"[^ \p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{17,}")
_JOINT = regex.compile(r"(?<=\w[./])(?=\w)")
_PIECE = regex.compile(r"\X{1,8}")
_WIDEST_EMS = 16
_MAY_BREAK = "\u200b"
# Typst refuses a document with a longer one.
_LONGEST_LINK = 8000
_VERBATIM = ("svg", "url", "alt", "document_title")

Data = dict[str, Any]


def as_pdf(book: Book) -> bytes:
    data = json.dumps(_settable(_Manuscript(book).data()), ensure_ascii=False)
    source = (bundled("include") / "templates" / "book.typ").read_bytes()
    compiler = typst.Compiler(font_paths=fonts_for(data, book.edition), sys_inputs={"book": data})
    return cast(bytes, compiler.compile(source, format="pdf", timestamp=book.window.end))


def _settable(value: object) -> object:
    match value:
        case dict():
            return {key: item if key in _VERBATIM else _settable(item) for key, item in value.items()}
        case list():
            return list(map(_settable, value))
        case str():
            text = regex.sub(r"[\t\n\r ]+", " ", printable(value))
            return _LONG_WORD.sub(lambda word: _breakable(word[0]), text)
    return value


def _breakable(word: str) -> str:
    """After a dot or a slash, and anywhere in a part that could still be wider than a heading's line."""
    parts = (_PIECE.findall(part) if ems_of(part) > _WIDEST_EMS else [part] for part in _JOINT.split(word))
    return _MAY_BREAK.join(piece for part in parts for piece in part)


def _directed(text: str) -> Data:
    return {"text": text, "rtl": is_right_to_left(text)}


class _Manuscript:
    def __init__(self, book: Book) -> None:
        self._book, self._front = book, FrontMatter(book)
        self._noted: set[str] = set()

    def data(self) -> Data:
        book, front = self._book, self._front
        return {
            "fonts": list(FAMILIES),
            "document_title": printable(book.title),
            "name": front.name,
            "dates": front.dates,
            "is_anthology": front.is_anthology,
            "layout": book.layout.model_dump(),
            "coverage_line": front.coverage_line,
            "notices": front.notices,
            "brief_title": front.brief_title,
            "brief": [
                {"number": chapter.number, "title": _directed(chapter.title), "spans": self._spans(chapter.summary)}
                for chapter in book.chapters
            ],
            "sections": [self._section(section) for section in sections_of(book)],
            "coverage": [
                [f"@{entry.handle}", front.status(entry), f"{entry.posts:,}", f"{entry.reposts:,}", entry.topic or ""]
                for entry in front.tabled
            ],
            "untabled": front.untabled,
            "timezone": book.timezone,
            "sources": {str(source.number): self._source(source) for source in book.sources},
            "making": f"{front.making} {front.scores}",
        }

    def _section(self, section: Section) -> Data:
        chapter = section.chapter
        self._noted.clear()
        return {
            "anchor": section.anchor,
            "title": _directed(section.title),
            "number": chapter and chapter.number,
            "minutes": chapter and chapter.reading_minutes,
            "credit": self._front.suggested(chapter) if chapter else "",
            "opening": self._blocks(section.opening),
            "charts": list(map(_chart, section.charts)),
            "rest": self._blocks(section.rest),
        }

    def _blocks(self, blocks: Blocks) -> list[Data]:
        return [{"type": block.type, **self._block(block)} for block in blocks]

    def _block(self, block: Block) -> Data:
        match block:
            case Heading():
                return _directed(block.text)
            case Bullets():
                return {"items": list(map(self._spans, block.items))}
            case BlockQuote():
                source = self._front.sources[block.quote.post_id]
                self._noted.add(source.post_id)
                return {
                    "lines": list(map(_directed, lines_of(block.quote.text))),
                    "source": source.number,
                    "time": self._front.timed(source),
                    "is_excerpt": self._front.is_excerpt(block.quote),
                    "note": self._spans(block.note),
                }
        return {"spans": self._spans(block.spans)}

    def _spans(self, spans: Spans) -> list[Data]:
        return list(self._runs(spans))

    def _runs(self, spans: Spans) -> Iterator[Data]:
        for span, punctuation in closed_up(spans):
            if isinstance(span, Quote | Label):
                yield {"type": span.type, "punctuation": punctuation, **_directed(span.text)}
            elif span.text:
                yield {"type": span.type, "text": span.text}
            if isinstance(span, Quote | Citation):
                number = self._front.sources[span.post_id].number
                yield {"type": "citation", "source": number, "is_first": span.post_id not in self._noted}
                self._noted.add(span.post_id)

    def _source(self, source: Source) -> Data:
        return {
            "handle": f"@{source.handle}",
            "name": _directed(self._front.speaker(source)),
            "initial": self._front.initial(source),
            "date": self._front.dated(source),
            "post_id": source.post_id,
            "url": source.url if len(source.url or "") <= _LONGEST_LINK else None,
        }


def _chart(chart: Chart) -> Data:
    return {"title": chart.title, "note": chart.note, "alt": printable(chart.description), "svg": chart.svg}
