"""Shares the book's words between its chapters, and picks the quotes that fill them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from xbook.book.text import ATTRIBUTION_WORDS
from xbook.language.passages import QUOTABLE, SHORT_WORDS, Passage, best_passage
from xbook.stages.synthesize.candidates import Candidate
from xbook.stages.synthesize.day import Day
from xbook.stages.synthesize.ranking import Slot

# The title, opening, headings and line in the brief.
FRAME_WORDS = 75
_MOST_OF_THE_QUOTES = 0.4
# A cap on shares would empty a very small book.
_NEVER_CUT_BELOW = 5
_SHORT_ITEMS_SHARE = 0.1
_MOST_SHORT_ITEMS = 24
_SHORT_ITEM_QUALITY = 0.62
_SHORT_ITEMS_AN_ACCOUNT = 3
_OFF_SUBJECT_COSINE = 0.4
_SAME_POINT_COSINE = 0.88
_MOST_WEIGHED = 400


def cost(candidate: Candidate) -> int:
    """In words, with a little for what introduces it."""
    return sum(excerpt.passage.words + ATTRIBUTION_WORDS + 2 for excerpt in candidate.excerpts)


@dataclass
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


class _Shortlist:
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
        """The brief quotes a short, central passage, if the chapter can spare one."""
        if len(self._waiting) < 4:
            return
        voices = Counter(entry.post.handle for entry in self._waiting)
        options = [
            (
                passage.quality * self._centrality[entry.post_id] ** 3 * 0.7 ** leads[entry.post.handle],
                passage,
                entry,
            )
            for entry in self._waiting[:30]
            if not entry.followers
            and (voices[entry.post.handle] > 1 or len(voices) > 2)
            and (passage := _short_passage(entry))
        ]
        if options:
            _, self.choice.lead, entry = max(options, key=lambda option: option[0])
            self._drop(entry)
            leads[entry.post.handle] += 1

    def take_next(self, in_book: Counter[str], room: float) -> bool:
        """Prefers a new voice and a new point. No voice gets more than half of a chapter that has others."""
        quoted, is_solo = (
            self._voices.total(),
            len({entry.post.handle for entry in self.choice.slot.candidates}) == 1,
        )
        allowed = [
            entry
            for entry in self._waiting
            if (cost(entry) <= room or len(self._voices) < 2 > len(self.choice.picks))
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
    shortlists = [_Shortlist(day, slot) for slot in slots]
    choices = [shortlist.choice for shortlist in shortlists]
    leads: Counter[str] = Counter()
    for shortlist in shortlists:
        shortlist.take_lead(leads)
    in_book, budget = Counter(leads), words * (1 - _SHORT_ITEMS_SHARE)
    while shortlists:
        neediest = min(shortlists, key=lambda entry: entry.choice.words / math.sqrt(entry.choice.slot.weight))
        if not neediest.take_next(in_book, budget - sum(choice.words for choice in choices)):
            shortlists.remove(neediest)
    choices = [choice for choice in choices if choice.picks]
    _cap_shares(choices)
    return choices


def _cap_shares(choices: list[Choice]) -> None:
    while len(choices) > 2:
        largest = max(choices, key=lambda choice: choice.quotes)
        most = max(_NEVER_CUT_BELOW, _MOST_OF_THE_QUOTES * sum(choice.quotes for choice in choices))
        if largest.quotes <= most or len(largest.picks) <= 2:
            return
        largest.picks.pop()


def choose_short_items(day: Day, leftovers: Sequence[Candidate], words: int) -> list[Passage]:
    """The best of the rest: each on a subject of its own, and from as many accounts as have one."""
    waiting = sorted(leftovers, key=lambda entry: -entry.appeal)[:_MOST_WEIGHED]
    waiting = [entry for entry in waiting if entry.opening.passage.quality >= _SHORT_ITEM_QUALITY]
    picks: list[Candidate] = []
    voices: Counter[str] = Counter()
    while len(picks) < _MOST_SHORT_ITEMS and (
        waiting := [entry for entry in waiting if entry.opening.passage.words + 1 <= words]
    ):
        best = max(waiting, key=lambda entry: entry.appeal * 0.6 ** voices[entry.post.handle])
        picks.append(best)
        voices[best.post.handle] += 1
        words -= best.opening.passage.words + 1
        waiting = [
            entry
            for entry in waiting
            if voices[entry.post.handle] < _SHORT_ITEMS_AN_ACCOUNT
            and day.vectors[entry.post_id] @ day.vectors[best.post_id] < 0.65
        ]
    return [pick.opening.passage for pick in picks]


def _short_passage(entry: Candidate) -> Passage | None:
    passage = entry.opening.passage
    shorter = passage if passage.words <= SHORT_WORDS else best_passage(entry.post, SHORT_WORDS)
    # Only the long cut was checked for repeats, so the short one must lie within it.
    if shorter and shorter.quality >= QUOTABLE and passage.start <= shorter.start and shorter.end <= passage.end:
        return shorter
    return None
