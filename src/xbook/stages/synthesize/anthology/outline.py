"""A chapter for each story and a section for each of its stretches, with quotes chosen from the whole period."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np

from xbook.book import wording
from xbook.book.snapshot import ChapterPlan, Section
from xbook.language.naming import Name, Namer, roots_in
from xbook.memory.storylines import Storyline
from xbook.posts import Post
from xbook.stages.synthesize.anthology.course import stretch_of
from xbook.stages.synthesize.anthology.period import Period
from xbook.stages.synthesize.anthology.turning import cut_into_stretches
from xbook.stages.synthesize.candidates import Candidate
from xbook.stages.synthesize.ranking import Slot
from xbook.stages.synthesize.selection import FRAME_WORDS, Choice, Shortlist
from xbook.stages.synthesize.titles import phrase_title, story_title

_STRETCH_WORDS = 330
_MOST_STRETCHES = 6
_SHARED_BY, _SHARE_OF_POSTS = 3, 0.03
_MOST_NAMED_POSTS = 400


class Chronicle:
    """Tells one story, in about `words` words."""

    def __init__(self, period: Period, story: Storyline, slot: Slot, words: float, in_book: Counter[str]) -> None:
        self._period, self._day, self._story, self._slot = period, period.day, story, slot
        self._words, self._in_book = words, in_book
        self._dates = {post.post_id: post.day for post in story.posts}
        self._posts = [self._day.posts[post_id] for post_id in slot.post_ids]
        self._namer = Namer(self._posts)
        self._led: set[str] = set()

    def title(self, besides: Sequence[str]) -> str:
        """`besides` are the titles of the chapters before."""
        post_ids = self._slot.post_ids[:: math.ceil(len(self._posts) / _MOST_NAMED_POSTS)]
        posts, relevance = [self._day.posts[post_id] for post_id in post_ids], self._day.relevance_to(post_ids)
        names = self._day.namer.phrases(posts, relevance)
        names = _shared(names, posts) or names
        taken = [roots_in(title) for title in besides]
        fresh = [name for name in names if not any(name.roots <= roots for roots in taken)]
        return story_title(fresh or names, posts)

    def as_one_chapter(self, number: int, title: str) -> ChapterPlan:
        most = max(2, min(_MOST_STRETCHES, round(self._words / _STRETCH_WORDS)))
        lead = self._lead(self._slot)
        parts = list(self._parts(most, title))
        return self._chapter(number, title, lead, [section for section, _ in parts], [choice for _, choice in parts])

    def as_a_book(self, title: str, most: int) -> list[ChapterPlan]:
        """A chapter for each stretch."""
        return [
            self._chapter(
                number, section.title or title, choice, [section.model_copy(update={"title": None})], [choice]
            )
            for number, (section, choice) in enumerate(self._parts(most, title, with_leads=True), start=1)
        ]

    def _chapter(
        self, number: int, title: str, lead: Choice, sections: list[Section], choices: list[Choice]
    ) -> ChapterPlan:
        quoted = {excerpt.passage.post_id for choice in choices for pick in choice.picks for excerpt in pick.excerpts}
        quoted |= {lead.lead.post_id} if lead.lead else set()
        return ChapterPlan(
            number=number,
            title=title,
            theme_id=self._story.theme_id,
            post_ids=tuple(sorted(quoted, key=lambda post_id: self._day.posts[post_id].order)),
            word_target=sum(choice.words for choice in choices),
            lead=lead.lead,
            sections=tuple(sections),
        )

    def _lead(self, slot: Slot) -> Choice:
        shortlist = Shortlist(self._day, slot)
        shortlist.take_lead(self._in_book)
        self._led.update([shortlist.choice.lead.post_id] if shortlist.choice.lead else [])
        return shortlist.choice

    def _parts(self, most: int, title: str, *, with_leads: bool = False) -> Iterator[tuple[Section, Choice]]:
        slots = self._stretches(most)
        shares = [math.sqrt(len(slot.candidates)) for slot in slots]
        starts = [self._story.posts[0].day, *(self._dates[slot.post_ids[0]] for slot in slots[1:])]
        roots, before = set(roots_in(title)), None
        for slot, share, first, after in zip(slots, shares, starts, [*starts[1:], date.max], strict=True):
            shortlist = Shortlist(self._day, slot)
            if with_leads:
                shortlist.take_lead(self._in_book)
            choice, words = shortlist.choice, self._words * share / (sum(shares) or 1) + FRAME_WORDS / 2
            voices = Counter[str]()
            while shortlist.take_next(voices, words - choice.words):
                pass
            last = max(post.day for post in self._story.posts if post.day < after)
            subject = self._subject(slot, choice.picks, roots) if len(slots) > 1 else ""
            stretch = stretch_of(self._period, self._story, first, last, subject, before)
            heading = wording.days(first, last) + (f": {subject}" if subject else "")
            picks = sorted(choice.picks, key=lambda pick: pick.post.order)
            yield Section(title=heading, exchanges=tuple(pick.excerpts for pick in picks), stretch=stretch), choice
            before = stretch

    def _stretches(self, most: int) -> list[Slot]:
        by_day: dict[date, list[str]] = defaultdict(list)
        for post_id in self._slot.post_ids:
            by_day[self._dates[post_id]].append(post_id)
        days = list(by_day.values())
        candidates = {entry.post_id: entry for entry in self._slot.candidates if entry.post_id not in self._led}
        runs = cut_into_stretches(
            np.stack([self._day.matrix(post_ids).sum(axis=0) for post_ids in days]),
            [len(post_ids) for post_ids in days],
            [len(candidates.keys() & post_ids) for post_ids in days],
            most,
        )
        groups = [[post_id for index in run for post_id in days[index]] for run in runs]
        return [
            Slot(self._story.theme_id, group, [candidates[post_id] for post_id in group if post_id in candidates], 1)
            for group in groups
        ]

    def _subject(self, slot: Slot, picks: list[Candidate], roots: set[str]) -> str:
        """What the stretch's quotes speak of, and the story's other days much less. Adds its words to `roots`."""
        quoted = [roots_in(pick.opening.passage.of(pick.post)) for pick in picks]
        posts = [self._day.posts[post_id] for post_id in slot.post_ids]
        names = _shared(self._namer.phrases(posts, besides=roots), posts)
        # A heading must be true of what stands under it.
        names = [name for name in names if name.is_specific and any(name.roots <= said for said in quoted)]
        subject = phrase_title([name for name in names if len(name.roots) > 1 or name.text[0].isupper()])
        roots.update(*(name.roots for name in names if name.text in subject))
        return subject


def _shared(names: list[Name], posts: list[Post]) -> list[Name]:
    """Over days, a phrase that few accounts or posts have is a slogan or a passing remark."""
    least_accounts = min(_SHARED_BY, len({post.handle for post in posts}) / 2)
    return [name for name in names if name.accounts >= least_accounts and name.posts >= _SHARE_OF_POSTS * len(posts)]
