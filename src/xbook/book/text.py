"""What a book's prose is made of. A writer cannot type a quote, a name or a number: each is its own span."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Literal

from pydantic import Field

from xbook.book.wording import capitalised
from xbook.language.passages import Passage
from xbook.language.sentences import word_count
from xbook.posts import Post, Record


class Words(Record):
    type: Literal["words"] = "words"
    text: str


class Label(Record):
    """The name of a story or the text of a claim, as stored."""

    type: Literal["label"] = "label"
    text: str


class Mention(Record):
    type: Literal["mention"] = "mention"
    handle: str

    @property
    def text(self) -> str:
        return f"@{self.handle}"


class Figure(Record):
    """A count or a time. `name` and `about` say how to compute it again."""

    type: Literal["figure"] = "figure"
    name: str
    about: tuple[str, ...]
    text: str


class Citation(Record):
    type: Literal["citation"] = "citation"
    post_id: str

    @property
    def text(self) -> str:
        return ""


class Quote(Record):
    """One unbroken span of its speaker's words. It is also a citation."""

    type: Literal["quote"] = "quote"
    post_id: str
    speaker: str
    text: str
    fragment: bool = False
    """Set within a sentence of the book's, so it need not be whole sentences itself."""


Span = Annotated[Words | Label | Mention | Figure | Citation | Quote, Field(discriminator="type")]
Spans = tuple[Span, ...]


class Heading(Record):
    type: Literal["heading"] = "heading"
    text: str


class Paragraph(Record):
    type: Literal["paragraph"] = "paragraph"
    spans: Spans


class Bullets(Record):
    type: Literal["bullets"] = "bullets"
    items: tuple[Spans, ...]


class BlockQuote(Record):
    type: Literal["block_quote"] = "block_quote"
    quote: Quote
    note: Spans = ()
    """Follows the speaker and the time."""


Block = Annotated[Heading | Paragraph | Bullets | BlockQuote, Field(discriminator="type")]
Blocks = tuple[Block, ...]

ATTRIBUTION_WORDS = 3


def quote_of(passage: Passage, post: Post) -> Quote:
    return Quote(post_id=post.post_id, speaker=post.handle, text=passage.of(post))


def compose(frame: str, **parts: Span | Sequence[Span]) -> Spans:
    """Fills a frame of ours, such as "{who} replied:". Nothing from a post is ever a frame."""
    spans: list[Span] = []
    for number, piece in enumerate(re.split(r"\{(\w+)\}", frame)):
        if number % 2:
            part = parts[piece]
            spans += part if isinstance(part, Sequence) else [part]
        elif piece:
            spans.append(Words(text=piece))
    return tuple(spans)


def sentence(frame: str, **parts: Span | Sequence[Span]) -> Spans:
    """As `compose`, with a capital to start."""
    first, *rest = compose(frame, **parts)
    if not isinstance(first, Mention):
        first = first.model_copy(update={"text": capitalised(first.text)})
    return first, *rest


def joined(parts: Iterable[Spans], separator: str = " ", last: str | None = None) -> Spans:
    present = [part for part in parts if part]
    spans: list[Span] = []
    for number, part in enumerate(present):
        if number:
            spans.append(Words(text=last if last and number == len(present) - 1 else separator))
        spans += part
    return tuple(spans)


def listed(parts: Iterable[Spans]) -> Spans:
    return joined(parts, ", ", " and ")


def split_sentences(line: Spans, is_finished: Callable[[str], object]) -> Iterator[Spans]:
    """Both engines join sentences with a span that is one space, so an abbreviation never splits one."""
    spans: list[Span] = []
    for span in line:
        if span == Words(text=" ") and is_finished(plain(tuple(spans))):
            yield tuple(spans)
            spans = []
        else:
            spans.append(span)
    if spans:
        yield tuple(spans)


def without_empty_sections(blocks: Sequence[Block]) -> Blocks:
    """Less each heading that has nothing left under it."""
    return tuple(
        block
        for block, after in zip(blocks, [*blocks[1:], None], strict=False)
        if not (isinstance(block, Heading) and isinstance(after, Heading | None))
    )


def lines_in(blocks: Iterable[Block]) -> Iterator[Spans]:
    for block in blocks:
        match block:
            case Paragraph():
                yield block.spans
            case Bullets():
                yield from block.items
            case BlockQuote():
                yield (block.quote, *block.note)


def quotes_in(blocks: Iterable[Block]) -> list[Quote]:
    return [span for line in lines_in(blocks) for span in line if isinstance(span, Quote)]


def cited_in(blocks: Iterable[Block]) -> list[str]:
    """Post ids, in order of first citation."""
    spans = (span for line in lines_in(blocks) for span in line)
    return list(dict.fromkeys(span.post_id for span in spans if isinstance(span, Quote | Citation)))


def closed_up(spans: Spans) -> Iterator[tuple[Span, str]]:
    """Each span, with the punctuation that goes between a quote and its citation."""
    taken = ""
    for span, after in zip(spans, [*spans[1:], None], strict=False):
        shown = span.model_copy(update={"text": span.text[len(taken) :]}) if taken else span
        is_followed = isinstance(span, Quote) and isinstance(after, Words) and after.text[:1] in ".,;:"
        taken = after.text[:1] if is_followed and after else ""
        yield shown, taken


def plain(spans: Spans) -> str:
    return "".join(span.text for span in spans)


def words_in(blocks: Sequence[Block]) -> int:
    headings = sum(word_count(block.text) for block in blocks if isinstance(block, Heading))
    attributions = ATTRIBUTION_WORDS * sum(isinstance(block, BlockQuote) for block in blocks)
    return headings + attributions + sum(word_count(plain(line)) for line in lines_in(blocks))
