"""Shares the book's words between its chapters, and picks the quotes that fill them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from xbook.book.text import ATTRIBUTION_WORDS
from xbook.embedding.text import plain_text
from xbook.language.naming import Relevance, roots_in
from xbook.language.passages import SHORT_WORDS, Passage
from xbook.stages.synthesize.candidates import Candidate
from xbook.stages.synthesize.day import Day
from xbook.stages.synthesize.ranking import Slot

# The title, opening, headings and line in the brief.
FRAME_WORDS = 75
_CHAPTER_QUOTES = 3
_MUCH_POSTED = 10
_MOST_OF_THE_QUOTES = 0.4
# A cap on shares would empty a very small book.
_NEVER_CUT_BELOW = 5
_SHORT_ITEMS_SHARE = 0.1
_OFF_SUBJECT_COSINE = 0.45
_LEADS_WEIGHED = 8
_SAME_POINT_COSINE = 0.88
_MOST_WEIGHED = 400


def cost(candidate: Candidate) -> int:
    """In words, with a little for what introduces it."""
    return sum(excerpt.passage.words + ATTRIBUTION_WORDS + 2 for excerpt in candidate.excerpts)


@dataclass(eq=False)
class Choice:
    slot: Slot
    picks: list[Candidate] = field(default_factory=list)
    lead: Passage | None = None

    @property
    def words(self) -> int:
        return FRAME_WORDS + sum(map(cost, self.picks))

    @property
    def quotes(self) -> int:
        return sum(len(pick.excerpts) for pick in self.picks) + bool(self.lead)


class Shortlist:
    """One chapter's candidates, in the order that it would take them."""

    def __init__(self, day: Day, slot: Slot) -> None:
        self.choice, self._day = Choice(slot), day
        direction = day.direction(slot.post_ids)
        self._centrality = {entry.post_id: float(day.vectors[entry.post_id] @ direction) for entry in slot.candidates}
        central = [entry for entry in slot.candidates if self._centrality[entry.post_id] >= _OFF_SUBJECT_COSINE]
        self._waiting = sorted(central, key=lambda entry: -self._merit(entry))[:_MOST_WEIGHED]
        self._repeats = dict.fromkeys(self._centrality, 0.0)
        self._voices: Counter[str] = Counter()

    def take_lead(self, leads: Counter[str]) -> None:
        """The brief quotes the short opening that best says what the chapter is about, if it can spare one."""
        if sum(len(entry.excerpts) for entry in self._waiting) < 3:
            return
        voices = Counter(entry.post.handle for entry in self._waiting)
        options = [
            (entry, passage)
            for entry in self._waiting[: 4 * _LEADS_WEIGHED]
            if not entry.followers
            and (voices[entry.post.handle] > 1 or len(voices) > 2)
            and (passage := entry.shortened(SHORT_WORDS))
        ][:_LEADS_WEIGHED]
        relevance = self._day.relevance_to(self.choice.slot.post_ids)
        fits = relevance([plain_text(passage.of(entry.post)) for entry, passage in options])
        subject = self._subject(relevance)

        def worth(entry: Candidate, passage: Passage, fit: float) -> float:
            is_on_the_title = subject and subject <= roots_in(passage.of(entry.post))
            return passage.quality * fit**3 * 0.7 ** leads[entry.post.handle] * (3 if is_on_the_title else 1)

        ranked = [
            (worth(entry, passage, fit), entry, passage)
            for (entry, passage), fit in zip(options, fits, strict=True)
            if fit >= _OFF_SUBJECT_COSINE
        ]
        if ranked:
            _, entry, self.choice.lead = max(ranked, key=lambda option: option[0])
            self._drop(entry)
            leads[entry.post.handle] += 1

    def take_next(self, in_book: Counter[str], room: float) -> bool:
        """Prefers a new voice and a new point. No voice gets more than half of a chapter that has others.

        A chapter gets its first two quotes even where there is no room.
        """
        quoted = self._voices.total()
        is_solo = len({entry.post.handle for entry in self.choice.slot.candidates}) == 1
        is_bare = len(self._voices) < 2 and len(self.choice.picks) < 2
        allowed = [
            entry
            for entry in self._waiting
            if (cost(entry) <= room or is_bare)
            and self._repeats[entry.post_id] < _SAME_POINT_COSINE
            and (is_solo or self._voices[entry.post.handle] < max(1 if quoted == 1 else 3, (quoted + 1) / 2))
        ]
        if not allowed:
            return False
        best = max(allowed, key=lambda entry: self._worth(entry, in_book))
        self.choice.picks.append(best)
        self._drop(best)
        for excerpt in best.excerpts:
            handle = self._day.posts[excerpt.passage.post_id].handle
            self._voices[handle] += 1
            in_book[handle] += 1
        return True

    def _subject(self, relevance: Relevance) -> frozenset[str]:
        """The words that the chapter's title is likely to begin with."""
        posts = [self._day.posts[post_id] for post_id in self.choice.slot.post_ids]
        quotes = [entry.opening.passage.of(entry.post) for entry in self._waiting[: 4 * _LEADS_WEIGHED]]
        names = self._day.namer.phrases(posts, relevance, quotes)
        return names[0].roots if names else frozenset()

    def _merit(self, entry: Candidate) -> float:
        return entry.appeal * self._centrality[entry.post_id]

    def _worth(self, entry: Candidate, in_book: Counter[str]) -> float:
        variety = 0.7 ** self._voices[entry.post.handle] * 0.96 ** in_book[entry.post.handle]
        return self._merit(entry) * variety * (1.3 - max(0.5, self._repeats[entry.post_id]))

    def _drop(self, taken: Candidate) -> None:
        self._waiting.remove(taken)
        vector = self._day.vectors[taken.post_id]
        for entry in self._waiting:
            cosine = float(np.dot(self._day.vectors[entry.post_id], vector))
            self._repeats[entry.post_id] = max(self._repeats[entry.post_id], cosine)


def choose_quotes(day: Day, slots: Sequence[Slot], words: int) -> list[Choice]:
    """The chapter furthest below its share takes the next quote, until the words or the quotes run out."""
    shortlists = [Shortlist(day, slot) for slot in slots]
    choices = [shortlist.choice for shortlist in shortlists]
    leads: Counter[str] = Counter()
    for shortlist in shortlists:
        shortlist.take_lead(leads)
    in_book, budget = Counter(leads), words * (1 - _SHORT_ITEMS_SHARE)
    while shortlists:
        neediest = min(shortlists, key=lambda entry: entry.choice.words / math.sqrt(entry.choice.slot.weight))
        if not neediest.take_next(in_book, budget - sum(choice.words for choice in choices)):
            shortlists.remove(neediest)
    choices = _substantial(day, choices)
    _cap_shares(choices)
    return choices


def _substantial(day: Day, choices: list[Choice]) -> list[Choice]:
    """One voice, or a pair of quotes on a small story, makes a chapter only in a book with too few."""
    kept = [choice for choice in choices if choice.picks]
    for choice in kept[::-1]:
        voices = {day.posts[excerpt.passage.post_id].handle for pick in choice.picks for excerpt in pick.excerpts}
        is_slight = len(voices) < 2 or (choice.quotes < _CHAPTER_QUOTES and len(choice.slot.post_ids) < _MUCH_POSTED)
        if is_slight and len(kept) > day.plan.config.book_settings.min_chapters:
            kept.remove(choice)
    return kept


def _cap_shares(choices: list[Choice]) -> None:
    while len(choices) > 2:
        largest = max(choices, key=lambda choice: choice.quotes)
        most = max(_NEVER_CUT_BELOW, _MOST_OF_THE_QUOTES * sum(choice.quotes for choice in choices))
        if largest.quotes <= most or len(largest.picks) <= 2:
            return
        largest.picks.pop()
