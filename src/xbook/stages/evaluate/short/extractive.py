"""Short editions from a book's own lines and quotes. What does not fit is left out, and no sentence is cut."""

from collections import Counter
from collections.abc import Iterator

from xbook.book.edition import Book, Chapter
from xbook.book.short import Form, Part, ShortEdition
from xbook.book.short_text import MOST_CHAPTERS, ShortText
from xbook.book.text import Citation, Figure, Label, Mention, Quote, Spans, compose, joined, quotes_in
from xbook.book.wording import day_and_month, local
from xbook.config.calendar import is_anthology
from xbook.language.sentences import is_finished, sentences, word_count

_MORE_VOICES = {"newsletter": 2, "linkedin": 1}
_LONGEST_QUOTE = 500
_FEWEST_WORDS = 8
_MOST_NAMED = 4


def extracted(book: Book, form: Form) -> ShortEdition:
    parts = _thread(book) if form == "thread" else _running(book, form)
    return ShortEdition(form=form, parts=tuple(parts))


def opening(book: Book) -> Part:
    """Names as many of the first chapters as fit in one post of the thread."""
    if not book.chapters:
        return Part(spans=compose("No story had enough in the accounts' own words for a chapter."))
    text, titles = ShortText(book), [(Label(text=chapter.title),) for chapter in book.chapters]
    for count in range(min(_MOST_NAMED, len(titles)), 0, -1):
        frame = "Inside: {titles}; and more." if count < len(titles) else "Inside: {titles}."
        part = Part(spans=compose(frame, titles=joined(titles[:count], "; ")))
        if text.excess("thread", [part]) <= 0:
            return part
    return Part(spans=compose("What the accounts said, story by story."))


def _thread(book: Book) -> Iterator[Part]:
    text, heard = ShortText(book), Counter[str]()
    yield opening(book)
    for chapter in book.chapters[:MOST_CHAPTERS]:
        # An account that has been heard twice gives way, however good its quote.
        quotes = sorted(_whole_quotes(chapter), key=lambda quote: heard[quote.speaker] // 2)
        lines = [
            *([chapter.summary] if chapter.engine == "model" else []),
            *(_said(book, shorter) for quote in quotes for shorter in _openings_of(quote)),
            *_pointers(book, chapter),
        ]
        parts = (Part(chapter=chapter.number, spans=line) for line in lines)
        if part := next((part for part in parts if text.excess("thread", [part]) <= 0), None):
            heard.update(span.speaker for span in part.spans if isinstance(span, Quote))
            yield part


def _running(book: Book, form: Form) -> list[Part]:
    """Every chapter gets its line before any gets another voice."""
    text, chapters, first = ShortText(book), book.chapters[:MOST_CHAPTERS], opening(book)
    told: dict[int, list[Spans]] = {chapter.number: [] for chapter in chapters}

    def parts() -> list[Part]:
        return [first, *(Part(chapter=number, spans=line) for number in told for line in told[number])]

    def add_first_that_fits(chapter: Chapter, lines: list[Spans]) -> None:
        for line in lines:
            told[chapter.number].append(line)
            if text.excess(form, parts()) <= 0:
                return
            told[chapter.number].pop()

    for chapter in chapters:
        add_first_that_fits(chapter, [chapter.summary, *(_said(book, quote) for quote in _whole_quotes(chapter))])
    for chapter in chapters * _MORE_VOICES[form]:
        heard = {span.speaker for line in told[chapter.number] for span in line if isinstance(span, Quote)}
        others = [quote for quote in _whole_quotes(chapter) if quote.speaker not in heard]
        add_first_that_fits(chapter, [_said(book, quote) for quote in others])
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


def _said(book: Book, quote: Quote) -> Spans:
    """A quote from an anthology or from an earlier edition has its date, or its own "today" would mislead."""
    who = Mention(handle=quote.speaker)
    posted_at = next(source.posted_at for source in book.sources if source.post_id == quote.post_id)
    if posted_at in book.window and not is_anthology(book.edition):
        return compose("{who}: {quote}", who=who, quote=quote)
    day = Figure(name="date", about=(quote.post_id,), text=day_and_month(local(posted_at, book.timezone)))
    return compose("{who}, on {day}: {quote}", who=who, day=day, quote=quote)


def _pointers(book: Book, chapter: Chapter) -> Iterator[Spans]:
    for source in book.sources:
        if source.post_id in chapter.sources:
            who, post = Mention(handle=source.handle), Citation(post_id=source.post_id)
            yield compose("{who} posted on this.{post}", who=who, post=post)
