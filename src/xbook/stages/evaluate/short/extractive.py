"""Short editions from a book's own lines and quotes. What does not fit is left out, and no sentence is cut."""

from collections import Counter
from collections.abc import Iterator

from xbook.book.edition import Book, Chapter
from xbook.book.short import Form, Part, ShortEdition
from xbook.book.short_text import MOST_CHAPTERS, ShortText
from xbook.book.text import Citation, Mention, Quote, Spans, compose, quotes_in
from xbook.language.sentences import is_finished, sentences, word_count

_MORE_VOICES = {"newsletter": 2, "linkedin": 1}
_LONGEST_QUOTE = 500
_FEWEST_WORDS = 8


def extracted(book: Book, form: Form) -> ShortEdition:
    parts = _thread(book) if form == "thread" else _running(book, form)
    return ShortEdition(form=form, parts=tuple(parts))


def opening(book: Book) -> Part:
    if book.chapters:
        return Part(spans=compose("What the accounts that we follow said, story by story, with the posts."))
    return Part(spans=compose("No story had enough in the accounts' own words for a chapter."))


def _thread(book: Book) -> Iterator[Part]:
    text, heard = ShortText(book), Counter[str]()
    yield opening(book)
    for chapter in book.chapters[:MOST_CHAPTERS]:
        # An account that has been heard twice gives way, however good its quote.
        quotes = sorted(_whole_quotes(chapter), key=lambda quote: heard[quote.speaker] // 2)
        lines = [
            *([chapter.summary] if chapter.engine == "model" else []),
            *(_said(shorter) for quote in quotes for shorter in _openings_of(quote)),
            *_pointers(book, chapter),
        ]
        parts = (Part(chapter=chapter.number, spans=line) for line in lines)
        if part := next((part for part in parts if text.excess("thread", [part]) <= 0), None):
            heard.update(span.speaker for span in part.spans if isinstance(span, Quote))
            yield part


def _running(book: Book, form: Form) -> list[Part]:
    """Every chapter gets its line before any gets another voice."""
    text, chapters = ShortText(book), book.chapters[:MOST_CHAPTERS]
    told: dict[int, list[Spans]] = {chapter.number: [] for chapter in chapters}

    def parts() -> list[Part]:
        return [opening(book), *(Part(chapter=number, spans=line) for number in told for line in told[number])]

    def add_first_that_fits(chapter: Chapter, lines: list[Spans]) -> None:
        for line in lines:
            told[chapter.number].append(line)
            if text.excess(form, parts()) <= 0:
                return
            told[chapter.number].pop()

    for chapter in chapters:
        add_first_that_fits(chapter, [chapter.summary, *map(_said, _whole_quotes(chapter))])
    for chapter in chapters * _MORE_VOICES[form]:
        heard = {span.speaker for line in told[chapter.number] for span in line if isinstance(span, Quote)}
        add_first_that_fits(chapter, [_said(quote) for quote in _whole_quotes(chapter) if quote.speaker not in heard])
    return parts()


def _whole_quotes(chapter: Chapter) -> list[Quote]:
    """The brief's first. A fragment says nothing away from its sentence."""
    quotes = [*(span for span in chapter.summary if isinstance(span, Quote)), *quotes_in(chapter.blocks)]
    return [quote for quote in quotes if not quote.fragment and len(quote.text) <= _LONGEST_QUOTE]


def _openings_of(quote: Quote) -> Iterator[Quote]:
    """The quote, then with fewer and fewer of its sentences."""
    yield quote
    for sentence in reversed(sentences(quote.text)[:-1]):
        words = quote.text[: sentence.end]
        if is_finished(words) and word_count(words) >= _FEWEST_WORDS:
            yield quote.model_copy(update={"text": words})


def _said(quote: Quote) -> Spans:
    return compose("{who}: {quote}", who=Mention(handle=quote.speaker), quote=quote)


def _pointers(book: Book, chapter: Chapter) -> Iterator[Spans]:
    for source in book.sources:
        if source.post_id in chapter.sources:
            who, post = Mention(handle=source.handle), Citation(post_id=source.post_id)
            yield compose("{who} posted on this.{post}", who=who, post=post)
