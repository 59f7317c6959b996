"""What every format says about a book's coverage and making, computed from book.json."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import groupby

from xbook.book import wording
from xbook.book.credits import credit
from xbook.book.edition import Book, Chapter, Coverage, Source
from xbook.book.text import Quote
from xbook.book.wording import abridged, counted, series
from xbook.config.calendar import days_of, is_anthology
from xbook.language.sentences import squeezed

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
_RELATIONS = {"reply": "In reply to", "quote": "Quoting", "repost": "A repost of"}
_MOST_NAMED = 5
_MOST_TABLED = 30
_LONG_ABOVE = 1.2
_LONGEST_NAME = 60
_DATED_TITLE = re.compile(r"(.+)[,:] ([^,:]* \d{4})", re.S)


@dataclass(frozen=True)
class FrontMatter:
    book: Book

    @cached_property
    def sources(self) -> dict[str, Source]:
        return {source.post_id: source for source in self.book.sources}

    @property
    def is_anthology(self) -> bool:
        return is_anthology(self.book.edition)

    @property
    def name(self) -> str:
        """The title, less the dates that end it."""
        dated = _DATED_TITLE.fullmatch(self.book.title)
        return dated[1] if dated else self.book.title

    @property
    def dates(self) -> str:
        dated = _DATED_TITLE.fullmatch(self.book.title)
        return wording.capitalised(dated[2]) if dated else wording.period(*days_of(self.book.edition))

    @property
    def brief_title(self) -> str:
        return "In brief" if self.is_anthology else "The day in brief"

    @property
    def notices(self) -> list[str]:
        return [note for note in (self.revision_note, self.shortfall, self.fallback_note) if note]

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
        when = f"between {start} and {end} ({book.timezone})"
        if self.is_anthology:
            when = f"in the editions of {wording.period(*days_of(book.edition))}, so posted {when}"
        sentences = [f"{counted(posts, 'post')} from {whose}, {when}."]
        if book.missing_editions:
            sentences.append(f"There is no edition for {_runs_of(book.missing_editions)}.")
        for status, words in _GAPS.items():
            if handles := [f"@{entry.handle}" for entry in book.coverage if entry.status == status]:
                sentences.append(f"{words}: {series(abridged(handles, _MOST_NAMED))}.")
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
            cause = "These days gave" if self.is_anthology else "A thin day: it gave"
            sentences.append(f"{cause} {chapters}, fewer than the usual {book.min_chapters}.")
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
    def untabled(self) -> str:
        others = len(self.book.coverage) - len(self.tabled)
        if others == 1:
            return "One other account was read in full; the HTML edition lists it."
        return f"The other {others:,} accounts were read in full; the HTML edition lists each." if others else ""

    @property
    def scores(self) -> str:
        evaluation = self.book.evaluation
        if evaluation is None:
            return ""
        parts = [f"{name.replace('_', ' ')} {value:.2f}" for name, value in evaluation.scores.items()]
        return f"It scored {evaluation.overall:.2f} overall: {series(parts)}."

    @property
    def fallback_note(self) -> str:
        pieces = "; ".join(abridged(self.book.fallbacks, _MOST_NAMED, "other piece"))
        return f"The extractive engine stood in for the model on {pieces}." if pieces else ""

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
        """A quote from before the window shows its date too, and one in an anthology only its date."""
        if self.is_anthology:
            return wording.long_date(wording.local(source.posted_at, self.book.timezone))
        in_window = source.posted_at in self.book.window
        return wording.clock(source.posted_at, self.book.timezone) if in_window else self.dated(source)

    def speaker(self, source: Source) -> str:
        """The display name, where it says more than the handle."""
        name = squeezed(source.display_name or "")
        if name.removeprefix("@").lower() == source.handle.lower():
            return ""
        return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…"

    def initial(self, source: Source) -> str:
        letters = filter(str.isalnum, self.speaker(source).removeprefix("The ") + source.handle)
        return next(letters, "@").upper()[0]

    def relation(self, source: Source) -> str:
        if source.kind == "post":
            return ""
        target = f"@{source.other_handle}" if source.other_handle else "another post"
        return f"{_RELATIONS[source.kind]} {target}"

    def is_excerpt(self, quote: Quote) -> bool:
        """The post has more words than the quote, links aside."""
        rest = squeezed(self.sources[quote.post_id].text).replace(squeezed(quote.text), "", 1)
        return any(map(str.isalnum, re.sub(r"https?://\S+", "", rest)))


def _runs_of(days: Sequence[date]) -> str:
    """As in "3 March and 7 to 9 March"."""
    grouped = groupby(enumerate(days), key=lambda entry: entry[1].toordinal() - entry[0])
    runs = [[day for _, day in run] for _, run in grouped]
    others = [counted(sum(map(len, runs[_MOST_NAMED:])), "other day")] * (len(runs) > _MOST_NAMED)
    return series([*(wording.days(run[0], run[-1]) for run in runs[:_MOST_NAMED]), *others])
