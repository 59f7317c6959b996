"""Checks quotes, speakers, citations and numbers against the stored posts."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from xbook.book.figures import true_text
from xbook.book.snapshot import Material
from xbook.book.text import Block, Citation, Figure, Mention, Quote, Span, Spans, Words, lines_in
from xbook.language.sentences import begins_sentence, ends_sentence, is_between_words, squeezed
from xbook.posts import Post, handle_key

_CUT = "…"
_UNBACKED = re.compile(r"\d+|@\w+|[“”\"]")


@dataclass(frozen=True)
class Findings:
    checked: int
    faults: list[str]


def quote_fault(quote: Quote, posts: Mapping[str, Post]) -> str | None:
    """A quote is whole sentences of its speaker's own words, or marks where it cuts one with an ellipsis."""
    shown = f"“{squeezed(quote.text)[:60]}”"
    post = posts.get(quote.post_id)
    if post is None:
        return f"{shown} cites post {quote.post_id}, which is not in the store"
    if handle_key(quote.speaker) != handle_key(post.handle):
        return f"{shown} is credited to @{quote.speaker}, but post {post.post_id} is by @{post.handle}"
    words = quote.text.strip()
    found = list(_occurrences(words.strip(_CUT), post.text))
    if not found:
        borrowed = any(_occurrences(words.strip(_CUT), post.context))
        whose = "someone else's words, reposted or quoted in" if borrowed else "not in"
        return f"{shown} is {whose} post {post.post_id} by @{post.handle}"
    marked = f"{_CUT}{words}{_CUT}" if quote.fragment else words
    if not any(_is_whole(marked, post.text, match) for match in found):
        return f"{shown} cuts a sentence of post {post.post_id}: quote it whole, or mark the cut with {_CUT}"
    return None


def quote_faults(quotes: Iterable[Quote], posts: Mapping[str, Post]) -> list[str]:
    return [fault for quote in quotes if (fault := quote_fault(quote, posts))]


def check_blocks(blocks: Iterable[Block], material: Material) -> Findings:
    lines = list(lines_in(blocks))
    claims = sum(isinstance(span, Quote | Citation | Figure) for line in lines for span in line)
    return Findings(claims, [fault for line in lines for fault in line_faults(line, material)])


def line_faults(line: Spans, material: Material) -> list[str]:
    faults: list[str | None] = []
    named: str | None = None
    for span in line:
        faults.append(_span_fault(span, material))
        if isinstance(span, Mention):
            named = span.handle
        elif isinstance(span, Quote) and named and handle_key(named) != handle_key(span.speaker):
            faults.append(f"a quote by @{span.speaker} is introduced as @{named}'s")
    return [fault for fault in faults if fault]


def _span_fault(span: Span, material: Material) -> str | None:
    match span:
        case Quote():
            return quote_fault(span, material.posts)
        case Citation() if span.post_id not in material.posts:
            return f"post {span.post_id} is cited, but is not among this edition's posts"
        case Figure():
            return _figure_fault(span, true_text(span, material))
        case Words() if unbacked := _UNBACKED.search(span.text):
            return f"“{squeezed(span.text)[:60]}” holds {unbacked[0]}, which nothing in the store backs"
    return None


def _figure_fault(stated: Figure, true: str | None) -> str | None:
    if true is None:
        return f"the store has no figure behind “{stated.text}”"
    return None if true.lower() == stated.text.lower() else f"“{stated.text}” should be “{true}”"


def _occurrences(words: str, text: str) -> Iterator[re.Match[str]]:
    """Formats break lines where they like, so any run of white space matches any other."""
    if words.split():
        yield from re.finditer(r"\s+".join(map(re.escape, words.split())), text)


def _is_whole(words: str, text: str, match: re.Match[str]) -> bool:
    start, end = match.span()
    opens = is_between_words(text, start) if words.startswith(_CUT) else begins_sentence(text, start)
    closes = is_between_words(text, end) if words.endswith(_CUT) else ends_sentence(text, end)
    return opens and closes
