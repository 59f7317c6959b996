"""Checks a parsed book.md against the stored posts."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from xbook.book import wording
from xbook.book.checks import Findings, quote_fault
from xbook.book.markdown_parse import LINK_MARK, ParsedBook, Source, Text, address_of
from xbook.book.text import Quote
from xbook.language.sentences import squeezed
from xbook.posts import HANDLE_PATTERN, Post, handle_key

_CITATION = re.compile(rf"\[{LINK_MARK}\]")
_MENTION = re.compile(rf"(?<![A-Za-z0-9_])@({HANDLE_PATTERN})")
_ATTRIBUTION = re.compile(rf"[—–-]+\s*@({HANDLE_PATTERN})(.*)")
_TIME = re.compile(r"(?:\d+ \w+ \d{4}, )?\d+:\d\d")
_DATE_ALONE = re.compile(r", (\d+ \w+ \d{4})(?!, \d+:)")
_INLINE_QUOTE = re.compile(r"(?:[“\"]|(?<=: )‘|‘(?=[^“\"]*$))(.*)[”\"’][.,;:]?\s*$", re.S)


@dataclass(frozen=True)
class Stored:
    """What the store holds for a book's sources, by post id."""

    posts: Mapping[str, Post]
    handles: Mapping[str, Collection[str]]
    """Every handle that the author has had, since a book keeps those of its day."""
    fragments: Mapping[str, Collection[str]]
    """The parts of sentences that an edition quoted. Any other cut needs an ellipsis."""


def check_markdown(book: ParsedBook, stored: Stored) -> Findings:
    renamed = {
        source.post_id: stored.posts[source.post_id].model_copy(update={"handle": source.handle})
        for source in book.sources.values()
        if source.post_id in stored.posts and handle_key(source.handle) in stored.handles.get(source.post_id, ())
    }
    checker = _Checker(book, {**stored.posts, **renamed}, stored.fragments)
    for number, source in book.sources.items():
        checker.source(number, source)
    for before, text in zip([None, *book.texts], book.texts, strict=False):
        if text.is_block_quote:
            checker.block_quote(text, before)
        else:
            checker.paragraph(text)
    return Findings(checker.quotes, [f"line {line}: {fault}" for line, fault in sorted(checker.faults)])


class _Checker:
    def __init__(self, book: ParsedBook, posts: Mapping[str, Post], fragments: Mapping[str, Collection[str]]) -> None:
        self._book, self._posts, self._fragments = book, posts, fragments
        self.quotes = 0
        self.faults: list[tuple[int, str]] = []

    def source(self, number: str, source: Source) -> None:
        post, name = self._posts.get(source.post_id), f"source {number}"
        if post is None:
            self._fault(source.line, f"{name} is post {source.post_id}, which is not in the store")
        elif handle_key(source.handle) != handle_key(post.handle):
            self._fault(source.line, f"{name} is credited to @{source.handle}, but is by @{post.handle}")
        elif source.address != address_of(post):
            self._fault(source.line, f"{name} links to {source.address}, not to {address_of(post)}")
        elif source.when != (true := wording.date_and_clock(post.posted_at, self._book.timezone)):
            self._fault(source.line, f"{name} is dated {source.when}, not {true}")

    def block_quote(self, text: Text, before: Text | None) -> None:
        words, _, last_line = text.text.rpartition("\n")
        attribution, citation = _ATTRIBUTION.match(last_line), _CITATION.search(last_line)
        if not attribution or not citation:
            self._fault(text.line, "a quote must end with a line that gives its speaker and a citation")
            return
        post = self._cited(text.line, citation)
        if post is None:
            return
        self._quote(text.line, post, attribution[1], words)
        self._times(text.line, attribution[2], post)
        day = wording.long_date(wording.local(post.posted_at, self._book.timezone))
        if (dated := _DATE_ALONE.match(attribution[2])) and dated[1] != day:
            self._fault(text.line, f"a quote is dated {dated[1]}, but was posted on {day}")
        targets = {handle_key(other.handle) for other in (post.embedded, post.parent) if other and other.handle}
        for handle in _MENTION.findall(attribution[2]):
            if handle_key(handle) not in targets:
                self._fault(text.line, f"post {post.post_id} neither quotes nor answers @{handle}")
        if before and not before.is_block_quote and before.text.endswith(":"):
            self._times(before.line, re.split(r"\.\s", before.text)[-1], post)
            named = _MENTION.search(before.text)
            if named and handle_key(named[1]) != handle_key(post.handle):
                self._fault(before.line, f"a quote by @{post.handle} is introduced as @{named[1]}'s")

    def _times(self, line: int, text: str, post: Post) -> None:
        true = wording.date_and_clock(post.posted_at, self._book.timezone)
        for stated in _TIME.findall(text):
            if stated not in (true, true[-5:]):
                self._fault(line, f"a quote is timed {stated}, but was posted at {true}")

    def paragraph(self, text: Text) -> None:
        named: list[str] = []
        position = 0
        for citation in _CITATION.finditer(text.text):
            stretch, position = text.text[position : citation.start()], citation.end()
            quote = _INLINE_QUOTE.search(stretch)
            prose = stretch[: quote.start()] if quote else stretch
            named += _MENTION.findall(prose)
            self._loose_ends(text.line, prose)
            post = self._cited(text.line, citation)
            if post and quote:
                self._quote(text.line, post, named[-1] if named else "nobody", quote[1])
            elif post and _names_someone(prose) and handle_key(post.handle) not in map(handle_key, named):
                self._fault(text.line, f"a post by @{post.handle} is cited for @{named[-1]}")
        self._loose_ends(text.line, text.text[position:])

    def _loose_ends(self, line: int, prose: str) -> None:
        if re.search(r"[“”\"]", prose):
            self._fault(line, "a quotation is not followed by a citation")
        for number in set(re.findall(r"\[(\d+)\]", prose)) - {link.label for link in self._book.links}:
            self._fault(line, f"citation [{number}] leads nowhere")

    def _cited(self, line: int, citation: re.Match[str]) -> Post | None:
        link = self._book.links[int(citation[1])]
        source = self._book.sources.get(link.label)
        if source is None:
            self._fault(line, f"citation [{link.label}] is not among the sources")
            return None
        if link.address != source.address:
            self._fault(line, f"citation [{link.label}] links to {link.address}, not to {source.address}")
        return self._posts.get(source.post_id)

    def _quote(self, line: int, post: Post, speaker: str, words: str) -> None:
        self.quotes += 1
        is_fragment = squeezed(words) in map(squeezed, self._fragments.get(post.post_id, ()))
        quote = Quote(post_id=post.post_id, speaker=speaker, text=words, fragment=is_fragment)
        if fault := quote_fault(quote, self._posts):
            self._fault(line, fault)

    def _fault(self, line: int, fault: str) -> None:
        self.faults.append((line, fault))


def _names_someone(prose: str) -> bool:
    """In its last sentence, which is the one that a citation after it backs."""
    return bool(_MENTION.search(re.split(r"[.!?][)\]]*\s+|。", prose.strip())[-1]))
