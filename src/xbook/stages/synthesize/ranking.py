"""Which stories get chapters, and how a big one is divided."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from xbook.embedding.embedder import embedder_for
from xbook.language.phrases import stem
from xbook.stages.synthesize.candidates import Candidate, priorities
from xbook.stages.synthesize.day import Day

# Past this share of what the chapters could quote, a story becomes several chapters.
_BIG_STORY = 0.38
_MOST_PARTS = 3
_PART_QUOTES = 4
_OFFSHOOT_POSTS = 5
_SOLO_WORDS = 70
# A post from outside a story is quoted in its chapter from this cosine up, and a small story from the second.
_RELATED_POST, _RELATED_STORY = 0.52, 0.55
_REPOST_WEIGHT = 0.35
_INTEREST_COSINE = 0.3
_INTEREST_BOOST = 1.6
# Below this mean cosine between different accounts' posts, a theme is a manner of speaking, not a story.
_LOOSE_THEME = 0.25


@dataclass(eq=False)
class Slot:
    """A chapter to be: a story, or a part of one."""

    theme_id: int
    post_ids: list[str]
    candidates: list[Candidate]
    weight: float


class Ranking:
    def __init__(self, day: Day, themes: Mapping[int, list[str]], candidates: Mapping[str, Candidate]) -> None:
        self._day, self.candidates, self._priorities = day, candidates, priorities(day)
        self._interests = {account.handle: account.themes_of_interest for account in day.plan.accounts}
        interests = sorted({interest for listed in self._interests.values() for interest in listed})
        self._interest_vectors = dict(zip(interests, embedder_for(day.model).embed(interests), strict=True))
        self._factors: Mapping[int, float] = {}
        stories = [self._slot(theme_id, post_ids) for theme_id, post_ids in themes.items()]
        stories.sort(key=lambda story: -story.weight)
        self.stories: list[Slot] = []
        self._offshoots: set[str] = set()
        for story in stories:
            if self._is_offshoot(story):
                self._offshoots.update(story.post_ids)
            elif self._is_shared(story):
                self.stories.append(story)
        self._solos = [
            story
            for story in stories
            if _words(story) >= _SOLO_WORDS and self._voices(story) == 1 and story.post_ids[0] not in self._offshoots
        ]

    @property
    def eligible(self) -> list[Slot]:
        """The stories that could get a chapter."""
        return [*self.stories, *self._solos]

    def reweigh(self, factors: Mapping[int, float]) -> None:
        """Multiplies each story's weight, and that of its parts to come, by its theme's factor."""
        self._factors = factors
        for stories in (self.stories, self._solos):
            for story in stories:
                story.weight *= factors[story.theme_id]
            stories.sort(key=lambda story: -story.weight)

    def chapters(self) -> list[Slot]:
        """Most important first, with a story's parts together."""
        settings = self._day.plan.config.book_settings
        # Only a thin day gives a chapter to one voice.
        solos = self._solos[: max(0, settings.min_chapters - len(self.stories))]
        stories = [*self.stories[: settings.max_chapters], *solos]
        total = sum(len(story.candidates) for story in stories)
        slots: list[Slot] = []
        for story in stories:
            wanted = math.ceil(len(story.candidates) / total / _BIG_STORY)
            # Half the chapters at most go to one story, unless no other wants them.
            room = max(settings.max_chapters // 2, settings.max_chapters - len(stories) + 1)
            slots += self._divided(story, min(wanted, room, _MOST_PARTS))
        slots = slots[: settings.max_chapters]
        self._adopt_related(slots)
        return slots

    def _is_offshoot(self, story: Slot) -> bool:
        """A small story so near a leading one that two chapters would read as one told twice."""
        if not story.candidates:
            return False
        direction = self._day.direction(story.post_ids)
        leading = self.stories[: self._day.plan.config.book_settings.max_chapters]
        return len(story.post_ids) <= _OFFSHOOT_POSTS and any(
            self._day.direction(other.post_ids) @ direction >= _RELATED_STORY for other in leading
        )

    def _adopt_related(self, slots: list[Slot]) -> None:
        if not slots:
            return
        placed = {post_id for slot in slots for post_id in slot.post_ids}
        directions = np.stack([self._day.direction(slot.post_ids) for slot in slots])
        for post_id, candidate in self.candidates.items():
            cosines = directions @ self._day.vectors[post_id]
            if post_id not in placed and (cosines.max() >= _RELATED_POST or post_id in self._offshoots):
                slots[int(cosines.argmax())].candidates.append(candidate)

    def _slot(self, theme_id: int, post_ids: list[str]) -> Slot:
        candidates = [self.candidates[post_id] for post_id in post_ids if post_id in self.candidates]
        return Slot(theme_id, post_ids, candidates, self._weight(post_ids) * self._factors.get(theme_id, 1))

    def _weight(self, post_ids: list[str]) -> float:
        """Voices count for more than volume, and an account's own arguments for more than its reposts."""
        volume: dict[str, float] = dict.fromkeys((self._day.posts[post_id].handle for post_id in post_ids), 0)
        for post_id in post_ids:
            candidate = self.candidates.get(post_id)
            said = sum(excerpt.passage.quality for excerpt in candidate.excerpts) if candidate else 0
            volume[self._day.posts[post_id].handle] += _REPOST_WEIGHT + said
        interesting = self.interests_met(post_ids)
        return sum(
            math.sqrt(amount) * self._priorities[handle] * (_INTEREST_BOOST if handle in interesting else 1)
            for handle, amount in volume.items()
        )

    def interests_met(self, post_ids: list[str]) -> dict[str, list[str]]:
        """By author, the themes_of_interest that these posts meet, in meaning or in words."""
        handles = dict.fromkeys(self._day.posts[post_id].handle for post_id in post_ids)
        wanted = {interest for handle in handles for interest in self._interests[handle]}
        if not wanted:
            return {}
        direction = self._day.direction(post_ids)
        words = [_stems(self._day.posts[post_id].text) for post_id in post_ids]
        met = {
            interest
            for interest in wanted
            if self._interest_vectors[interest] @ direction >= _INTEREST_COSINE
            or sum(_stems(interest) <= stems for stems in words) >= len(words) / 3
        }
        return {handle: sorted(own) for handle in handles if (own := met.intersection(self._interests[handle]))}

    def _voices(self, slot: Slot) -> int:
        excerpts = (excerpt for candidate in slot.candidates for excerpt in candidate.excerpts)
        return len({self._day.posts[excerpt.passage.post_id].handle for excerpt in excerpts})

    def _is_shared(self, story: Slot) -> bool:
        if self._voices(story) < 2:
            return False
        authors = Counter(candidate.post.handle for candidate in story.candidates)
        if len(authors) < 2:
            return True  # One post, and the answers to it.
        sums = [
            self._day.matrix(entry.post_id for entry in story.candidates if entry.post.handle == handle).sum(axis=0)
            for handle in authors
        ]
        total = np.sum(sums, axis=0)
        pairs = len(story.candidates) ** 2 - sum(count**2 for count in authors.values())
        return bool((total @ total - sum(own @ own for own in sums)) / pairs >= _LOOSE_THEME)

    def _divided(self, story: Slot, parts: int) -> list[Slot]:
        """Into as many of `parts` as can stand, each with about as much to quote."""
        for count in range(parts, 1, -1):
            slots = [self._slot(story.theme_id, post_ids) for post_ids in self._cut(story.post_ids, count)]
            if all(len(slot.candidates) >= _PART_QUOTES and self._voices(slot) > 1 for slot in slots):
                return sorted(slots, key=lambda slot: -slot.weight)
        return [story]

    def _cut(self, post_ids: list[str], parts: int) -> list[list[str]]:
        """Takes one part off the far end of the axis along which the quotable posts differ most."""
        quotable = [post_id for post_id in post_ids if post_id in self.candidates]
        if parts == 1 or len(quotable) < parts:
            return [post_ids]
        vectors = self._day.matrix(quotable)
        centred = vectors - vectors.mean(axis=0)
        axis = np.linalg.svd(centred, full_matrices=False).Vh[0]
        axis *= np.sign(((centred @ axis) ** 3).sum()) or 1
        places = np.sort(vectors @ axis)
        # Of the cuts that leave the parts near even, the one at the widest gap.
        even = len(places) - len(places) / parts
        cuts = range(max(1, round(even - len(places) / 10)), min(len(places) - 1, round(even + len(places) / 10)) + 1)
        cut = max(cuts, key=lambda index: places[index] - places[index - 1])
        is_far = self._day.matrix(post_ids) @ axis > (places[cut] + places[cut - 1]) / 2
        far, rest = (
            [post for post, side in zip(post_ids, is_far, strict=True) if side == end] for end in (True, False)
        )
        return [far, *self._cut(rest, parts - 1)]


def _words(slot: Slot) -> int:
    return sum(excerpt.passage.words for candidate in slot.candidates for excerpt in candidate.excerpts)


def _stems(text: str) -> set[str]:
    return {stem(word.strip(".,;:!?#\"“”'’()")) for word in text.split()}
