"""Text as Markdown that shows it unchanged, with no more backslashes than that takes."""

import re
from collections.abc import Mapping

from xbook.book.edition import Source
from xbook.book.markdown_parse import NO_ADDRESS
from xbook.book.text import Citation, Label, Quote, Spans, closed_up
from xbook.language.sentences import is_finished, squeezed

_ANYWHERE = re.compile(r"[\\`*\[\]<|]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|~(?=.*~)|\$(?=[^\s\d].*\$)|#(?=#*$)")
_AT_LINE_START = re.compile(r"^(?:[>+=~-]|#(?=#*(?:\s|$)))|(?<=^\d)[.)](?=\s|$)|(?<=^\d\d)[.)](?=\s|$)")
_LIST_NUMBER = re.compile(r"^(\d{3,9})([.)])(?=\s|$)")
_DOUBLE_QUOTES = str.maketrans({"“": "‘", "”": "’", '"': "'"})


def escaped(text: str) -> str:
    """On one line."""
    return _ANYWHERE.sub(r"\\\g<0>", re.sub(r"\s+", " ", text))


def block_quote_lines(text: str) -> str:
    """Lines run together, except where a line break stands in for punctuation."""
    lines: list[str] = []
    for line in filter(None, map(squeezed, text.splitlines())):
        if lines and is_finished(lines[-1]):
            lines[-1] += f" {line}"
        else:
            lines.append(line)
    return "  \n".join(f"> {_as_a_line(escaped(line))}" for line in lines)


def _as_a_line(markdown: str) -> str:
    """So that its start is no heading, bullet or list number."""
    return _LIST_NUMBER.sub(r"\1\\\2", _AT_LINE_START.sub(r"\\\g<0>", markdown))


def address(source: Source) -> str:
    """A post's address holds no space or bracket, but Markdown would read an entity in it."""
    return re.sub(r"&(?=#?\w+;)", "&amp;", source.url) if source.url else NO_ADDRESS


def label(text: str) -> str:
    """Double quotation marks are kept for quotes, so that a check can tell them."""
    return escaped(text.strip().translate(_DOUBLE_QUOTES))


def spans_as_markdown(spans: Spans, sources: Mapping[str, Source]) -> str:
    parts = []
    for span, punctuation in closed_up(spans):
        match span:
            case Quote():
                parts.append(f"“{escaped(span.text)}”{punctuation}[[{sources[span.post_id].number}]]")
            case Citation():
                parts.append(f"[[{sources[span.post_id].number}]]")
            case Label():
                parts.append(f"*{label(span.text)}*")
            case _:
                parts.append(escaped(span.text))
    return _as_a_line("".join(parts))
