"""Reads a book.md as a reader sees it, edited or not."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from zoneinfo import available_timezones

from markdown_it import MarkdownIt
from markdown_it.token import Token

from xbook.posts import HANDLE_PATTERN, Post

NO_ADDRESS = "#sources"

# The parser replaces NUL in its input, so no text can forge a link's mark.
LINK_MARK = r"\0(\d+)\0"
_SOURCE = re.compile(rf"@({HANDLE_PATTERN}), (.+), post (?:{LINK_MARK}|(\S+))")
_TIMEZONE = re.compile(r"Times are in (\S+)\.")
_PARSER = MarkdownIt("commonmark")


@dataclass(frozen=True)
class _Link:
    label: str
    address: str


@dataclass
class Text:
    """A paragraph, list item or whole block quote."""

    line: int
    text: str
    is_block_quote: bool = False
    list_number: str = ""


@dataclass(frozen=True)
class Source:
    line: int
    handle: str
    when: str
    post_id: str
    address: str


@dataclass
class ParsedBook:
    texts: list[Text] = field(default_factory=list)
    links: list[_Link] = field(default_factory=list)
    sources: dict[str, Source] = field(default_factory=dict)
    timezone: str = "UTC"
    is_book: bool = False

    @property
    def post_ids(self) -> list[str]:
        return [source.post_id for source in self.sources.values()]


def parse_markdown(markdown: str) -> ParsedBook:
    book = ParsedBook()
    for text in _texts(_PARSER.parse(markdown), book.links):
        if text.list_number and (entry := _SOURCE.fullmatch(text.text)):
            link = book.links[int(entry[3])] if entry[3] else _Link(entry[4], NO_ADDRESS)
            book.sources[text.list_number] = Source(text.line, entry[1], entry[2], link.label, link.address)
        elif not text.is_block_quote and (zone := _TIMEZONE.fullmatch(text.text)):
            book.timezone, book.is_book = zone[1] if zone[1] in available_timezones() else "UTC", True
        else:
            book.texts.append(text)
    book.is_book = book.is_book or bool(book.sources) or any(text.is_block_quote for text in book.texts)
    return book


def address_of(post: Post) -> str:
    return _PARSER.normalizeLink(post.url) if post.url else NO_ADDRESS


def _texts(tokens: list[Token], links: list[_Link]) -> Iterator[Text]:
    quote: list[str] = []
    depth, opened, list_number = 0, 0, ""
    for before, token in zip([None, *tokens], tokens, strict=False):
        line = token.map[0] + 1 if token.map else 0
        if token.type in ("blockquote_open", "blockquote_close"):
            depth, opened = depth + token.nesting, line or opened
            if not depth:
                yield Text(opened, "\n".join(quote), is_block_quote=True)
                quote = []
        elif token.type in ("list_item_open", "list_item_close"):
            list_number = token.info
        elif token.type in ("inline", "code_block", "fence", "html_block"):
            text = _flattened(token, links)
            if depth:
                quote.append(text)
            elif before is None or (before.type, before.tag) != ("heading_open", "h1"):
                yield Text(line, text, list_number=list_number)


def _flattened(token: Token, links: list[_Link]) -> str:
    """The text as shown, with a numbered mark in place of each link."""
    if token.children is None:
        return token.content
    shown: list[str] = []
    address, label_from = "", 0
    for child in token.children:
        if child.type == "link_open":
            address, label_from = str(child.attrs["href"]), len(shown)
        elif child.type == "link_close":
            links.append(_Link("".join(shown[label_from:]), address))
            shown[label_from:] = [f"\0{len(links) - 1}\0"]
        else:
            shown.append("\n" if child.type.endswith("break") else child.content)
    return "".join(shown)
