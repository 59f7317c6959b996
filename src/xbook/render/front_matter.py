"""What every format says about a book's coverage and making, computed from book.json."""

from dataclasses import dataclass
from functools import cached_property

from xbook.book import wording
from xbook.book.credits import credit
from xbook.book.edition import Book, Chapter, Coverage, Source
from xbook.book.wording import counted, series

_STATUS_WORDS = {
    "ok": "read",
    "quiet": "quiet",
    "partial": "read in part",
    "rate_limited": "rate-limited",
    "private": "private",
    "not_found": "not found",
    "failed": "failed",
}
_GAPS = {
    "partial": "Read only in part",
    "rate_limited": "Not read, because of a rate limit",
    "private": "Private",
    "not_found": "Not found",
    "failed": "Missing, because reading failed",
    "quiet": "Quiet",
}
_MOST_NAMED = 5
_MOST_TABLED = 30
_LONG_ABOVE = 1.2


@dataclass(frozen=True)
class FrontMatter:
    book: Book

    @cached_property
    def sources(self) -> dict[str, Source]:
        return {source.post_id: source for source in self.book.sources}

    @property
    def coverage_line(self) -> str:
        book = self.book
        posts = sum(entry.posts for entry in book.coverage)
        posting = sum(entry.posts > 0 for entry in book.coverage)
        accounts = counted(len(book.coverage), "account")
        start, end = (
            f"{wording.clock(moment, book.timezone)} on {wording.day_and_month(wording.local(moment, book.timezone))}"
            for moment in (book.window.start, book.window.end)
        )
        whose = accounts if posting == len(book.coverage) else f"{posting:,} of {accounts}"
        sentences = [f"{counted(posts, 'post')} from {whose}, between {start} and {end} ({book.timezone})."]
        for status, words in _GAPS.items():
            if handles := [f"@{entry.handle}" for entry in book.coverage if entry.status == status]:
                others = [counted(len(handles) - _MOST_NAMED, "other")] * (len(handles) > _MOST_NAMED)
                sentences.append(f"{words}: {series([*handles[:_MOST_NAMED], *others])}.")
        if book.withheld_claims:
            claims = counted(book.withheld_claims, "sensitive claim")
            sentences.append(f"The positions of X accounts on {claims} are withheld, as X's terms require.")
        return " ".join(sentences)

    @property
    def shortfall(self) -> str:
        book, sentences = self.book, []
        length = f"{counted(book.word_count, 'word')} against {book.target_word_count:,}"
        if book.is_short:
            sentences.append(f"This edition is short of its target, at {length}, and nothing was added to fill it.")
        elif book.word_count > _LONG_ABOVE * book.target_word_count:
            sentences.append(f"This edition is over its target, at {length}: its chapters could not be shorter.")
        if not book.chapters:
            sentences.append("No story had enough in the accounts' own words for a chapter.")
        elif len(book.chapters) < book.min_chapters:
            chapters = counted(len(book.chapters), "chapter")
            sentences.append(f"A thin day: it gave {chapters}, fewer than the usual {book.min_chapters}.")
        return " ".join(sentences)

    @property
    def revision_note(self) -> str:
        revision = self.book.revision
        return " ".join([f"Revision {revision.number}."] * (revision.number > 1) + list(revision.changes))

    @property
    def busiest_first(self) -> list[Coverage]:
        return sorted(self.book.coverage, key=lambda entry: -entry.posts)

    @property
    def tabled(self) -> list[Coverage]:
        """The busiest accounts, and every one that was not read in full."""
        ranked = enumerate(self.busiest_first)
        return [entry for rank, entry in ranked if rank < _MOST_TABLED or entry.status not in ("ok", "quiet")]

    @property
    def scores(self) -> str:
        evaluation = self.book.evaluation
        if evaluation is None:
            return ""
        parts = [f"{name.replace('_', ' ')} {value:.2f}" for name, value in evaluation.scores.items()]
        return f"It scored {evaluation.overall:.2f} overall: {series(parts)}."

    @property
    def fallback_note(self) -> str:
        fallbacks = self.book.fallbacks
        others = [counted(len(fallbacks) - _MOST_NAMED, "other piece")] * (len(fallbacks) > _MOST_NAMED)
        pieces = "; ".join([*fallbacks[:_MOST_NAMED], *others])
        return f"The extractive engine stood in for the model on {pieces}." if fallbacks else ""

    @property
    def making(self) -> str:
        book, cost = self.book, self.book.cost
        if book.engine == "extractive":
            return (
                f"The extractive engine made this edition, in the {book.style} style. It used no language model, "
                "and cost nothing to write: every quote is its speaker's own words, checked against the stored "
                "post, and the sentences between them state only what was counted. Titles are phrases from the posts."
            )
        price = "" if cost.dollars is None else f", costing ${cost.dollars:.2f}"
        return (
            f"The model engine made this edition with {series(sorted(set(book.models.values())))}, in the "
            f"{book.style} style. Code pasted every quote from the stored post and checked every speaker and number. "
            "A model checked each paraphrase against the posts that it cites, which is less sure. "
            f"That took {counted(cost.model_calls, 'call')}, {cost.input_tokens:,} tokens in and "
            f"{cost.output_tokens:,} out{price}."
        )

    def suggested(self, chapter: Chapter) -> str:
        return credit(chapter, self.book.chapters)

    def status(self, entry: Coverage) -> str:
        return _STATUS_WORDS[entry.status]

    def dated(self, source: Source) -> str:
        return wording.date_and_clock(source.posted_at, self.book.timezone)

    def timed(self, source: Source) -> str:
        """A quote from before the window shows its date too."""
        in_window = source.posted_at in self.book.window
        return wording.clock(source.posted_at, self.book.timezone) if in_window else self.dated(source)
