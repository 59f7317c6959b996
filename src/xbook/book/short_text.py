"""Short editions as plain text, and whether they fit where they are going."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import regex

from xbook.book.edition import Book
from xbook.book.short import Form, Part
from xbook.book.text import Paragraph, Quote, Spans, cited_in
from xbook.language import x_length
from xbook.language.sentences import squeezed

MOST_CHAPTERS = 12
LIMITS: dict[Form, int] = {"newsletter": 12_000, "thread": x_length.LIMIT, "linkedin": 3000}

_LONGEST_TITLE = 100
# XML holds none of the first kinds, X refuses the byte order mark, and the rest reorder the words around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufffe\uffff\ufeff\u202a-\u202e\u2066-\u2069]")


def one_line(text: str) -> str:
    return squeezed(_UNPRINTABLE.sub("", text))


def as_line(spans: Spans) -> str:
    return one_line("".join(f"“{span.text.strip()}”" if isinstance(span, Quote) else span.text for span in spans))


def clipped(text: str, most: int, length: Callable[[str], int] = len) -> str:
    """For titles, never quotes. Cuts between words, or between characters where there is only one."""
    text = one_line(text)
    if length(text) <= most:
        return text
    pieces = regex.findall(r" ?\S+" if " " in text[: most // 2] else r"\X", text[: most + 1])
    while pieces and length(f"{''.join(pieces)}…") > most:
        pieces.pop()
    return f"{''.join(pieces).rstrip()}…"


@dataclass(frozen=True)
class ShortText:
    book: Book

    def title(self, chapter: int | None) -> str:
        """With no chapter, the book's."""
        return clipped(self._titles[chapter], _LONGEST_TITLE, x_length.weighted_length)

    def thread(self, parts: Sequence[Part]) -> list[str]:
        return [f"{number}/{len(parts)} {self._post(part)}" for number, part in enumerate(parts, start=1)]

    def running(self, parts: Sequence[Part]) -> str:
        """The newsletter or the LinkedIn post."""
        paragraphs = [self.title(None)]
        for chapter, group in by_chapter(parts):
            heading = "" if chapter is None else f"{self.title(chapter)}\n"
            paragraphs.append(heading + "\n\n".join(self._linked(part) for part in group))
        return "\n\n".join(paragraphs)

    def excess(self, form: Form, parts: Sequence[Part]) -> int:
        """By how many characters it is too long, if above 0."""
        if form == "thread":
            return max(x_length.weighted_length(f"99/99 {self._post(part)}") for part in parts) - LIMITS[form]
        # LinkedIn's editor is a web page, where an emoji is two characters. One more ends the file.
        return len(self.running(parts).encode("utf-16-le")) // 2 + 1 - LIMITS[form]

    def _post(self, part: Part) -> str:
        return f"{self.title(part.chapter)}\n\n{self._linked(part)}"

    def _linked(self, part: Part) -> str:
        links = (self._addresses.get(post_id) for post_id in cited_in([Paragraph(spans=part.spans)]))
        return "\n".join([as_line(part.spans), *filter(None, links)])

    @cached_property
    def _titles(self) -> dict[int | None, str]:
        return {None: self.book.title} | {chapter.number: chapter.title for chapter in self.book.chapters}

    @cached_property
    def _addresses(self) -> dict[str, str | None]:
        return {source.post_id: source.url for source in self.book.sources}


def by_chapter(parts: Sequence[Part]) -> Iterator[tuple[int | None, list[Part]]]:
    return ((chapter, list(group)) for chapter, group in groupby(parts, key=lambda part: part.chapter))
