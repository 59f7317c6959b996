"""A chapter as a model writes it, and the part of that which code can stand behind."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby

from pydantic import BaseModel

from xbook.book.prose import Sources, Unsupported, label_fault, read_sentence
from xbook.book.text import Block, Citation, Heading, Mention, Paragraph, Quote, Spans, joined
from xbook.language.sentences import squeezed

_HEADING_WORDS = 10
_REPEATED_QUOTE_WORDS = 4
_LEAST_SOUND = 0.5
_MOST_COMPLAINTS = 12
_LONGEST_SHOWN = 200


class DraftParagraph(BaseModel):
    heading: str | None
    sentences: list[str]


class Draft(BaseModel):
    paragraphs: list[DraftParagraph]
    summary: str


@dataclass(frozen=True)
class Sentence:
    number: int
    paragraph: int | None
    """None for the summary."""
    text: str
    spans: Spans
    fault: str | None

    @property
    def post_ids(self) -> list[str]:
        return [span.post_id for span in self.spans if isinstance(span, Quote | Citation)]

    @property
    def leans_back(self) -> bool:
        """It reports posts, and leaves naming their authors to the sentence before."""
        return bool(self.post_ids) and not any(isinstance(span, Mention) for span in self.spans)


class ReadDraft:
    def __init__(self, draft: Draft, sources: Sources) -> None:
        self.draft, self._sources = draft, sources
        self._said: set[str] = set()
        self._last: Sentence | None = None
        written: list[tuple[int | None, str]] = [
            (index, text) for index, paragraph in enumerate(draft.paragraphs) for text in paragraph.sentences
        ]
        written.append((None, draft.summary))
        self.sentences = [self._read(number, *entry) for number, entry in enumerate(written, start=1)]

    @property
    def sound(self) -> list[Sentence]:
        return [sentence for sentence in self.sentences if not sentence.fault]

    @property
    def faults(self) -> dict[int, str]:
        return {sentence.number: sentence.fault for sentence in self.sentences if sentence.fault}

    @property
    def is_worth_editing(self) -> bool:
        """If not, the writer is asked again at once."""
        return len(self.sound) >= _LEAST_SOUND * len(self.sentences)

    @property
    def complaints(self) -> list[str]:
        faulty = [sentence for sentence in self.sentences if sentence.fault][:_MOST_COMPLAINTS]
        return [f"{sentence.text[:_LONGEST_SHOWN]} -> {sentence.fault}" for sentence in faulty]

    def summary(self, cut: Collection[int] = ()) -> Spans:
        last = self.sentences[-1]
        return () if last.number in cut else last.spans

    def kept(self, cut: Collection[int] = ()) -> list[Sentence]:
        """Without the sentences that have a fault, or whose numbers are in `cut`."""
        kept: list[Sentence] = []
        for sentence in self.sound:
            # "She added" must not come to follow someone else.
            is_orphan = sentence.leans_back and (not kept or kept[-1].number != sentence.number - 1)
            if sentence.number not in cut and not is_orphan:
                kept.append(sentence)
        return kept

    def blocks(self, cut: Collection[int] = ()) -> Iterator[Block]:
        language = self._sources.material.snapshot.voice.language
        for index, sentences in groupby(self.kept(cut), key=lambda sentence: sentence.paragraph):
            if index is not None:
                heading = squeezed(self.draft.paragraphs[index].heading or "")
                if heading and not label_fault(heading, self._sources.posts, _HEADING_WORDS, language):
                    yield Heading(text=heading)
                yield Paragraph(spans=joined(sentence.spans for sentence in sentences))

    def _read(self, number: int, paragraph: int | None, text: str) -> Sentence:
        try:
            sentence = Sentence(number, paragraph, text, read_sentence(text, self._sources), None)
            self._refuse_ownerless(sentence)
            self._refuse_repeats(text, sentence.spans)
        except Unsupported as fault:
            sentence = Sentence(number, paragraph, text, (), str(fault))
        self._last = sentence
        return sentence

    def _refuse_ownerless(self, sentence: Sentence) -> None:
        posts, last = self._sources.material.posts, self._last
        before = last.post_ids if last and last.paragraph == sentence.paragraph else []
        unnamed = {posts[post_id].handle for post_id in sentence.post_ids} - {
            posts[post_id].handle for post_id in before
        }
        if sentence.leans_back and unnamed:
            raise Unsupported(f"It reports @{min(unnamed)}, whom neither it nor a sound sentence just before it names.")

    def _refuse_repeats(self, text: str, spans: Spans) -> None:
        quotes = (span.text for span in spans if isinstance(span, Quote))
        said = {squeezed(text), *(quote for quote in quotes if len(quote.split()) >= _REPEATED_QUOTE_WORDS)}
        if said & self._said:
            raise Unsupported("It repeats an earlier sentence or quote.")
        self._said |= said
