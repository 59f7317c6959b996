"""Gathers what the scouts read, so that they need no connection of their own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from xbook.book.snapshot import Debate, Story
from xbook.config.calendar import DAY
from xbook.embedding.embedder import Vectors
from xbook.memory.nearness import EmbeddedPosts, posts_between
from xbook.memory.recall import WEEK
from xbook.memory.vectors import unpacked
from xbook.stages.synthesize.day import Day
from xbook.stages.synthesize.ranking import Ranking
from xbook.stages.synthesize.scouts import Dossier, Lead

_JUST_COVERED_DAYS = 2
_SAID_BEFORE_COSINE = 0.75
_MOST_COVERED, _MOST_COMPARED = 10_000, 200
_SURGE_RATIO, _SURGE_POSTS = 2, 5
_COVERED = """
SELECT vector FROM post_themes told JOIN themes USING (theme_id) JOIN posts USING (post_id)
JOIN vectors ON text_hash = subject_hash AND model = %s
WHERE told.recorded_to IS NULL AND told.edition >= %s AND told.edition < %s
    AND (told.edition, coalesce(merged_into, theme_id)) IN (SELECT edition, theme_id FROM xbook.chapters)
ORDER BY told.posted_at DESC, post_id LIMIT %s
"""


def gather(day: Day, ranking: Ranking, stories: Mapping[int, Story], debates: Sequence[Debate]) -> Dossier:
    edition, since = day.plan.edition, str(day.present.day - _JUST_COVERED_DAYS * DAY)
    stored = day.db.column(_COVERED, [day.model, since, edition, _MOST_COVERED])
    covered = np.array(list(map(unpacked, stored)), dtype=np.float32)
    volume = _Volume(day)
    leads = (
        Lead(
            story=stories[slot.theme_id],
            post_ids=tuple(slot.post_ids),
            interests=ranking.interests_met(slot.post_ids),
            repeats=_repeats(day, slot.post_ids, covered),
            swell=volume.swell(stories[slot.theme_id], slot.post_ids),
        )
        for slot in ranking.eligible
    )
    earlier = day.db.value("SELECT 1 FROM editions WHERE edition < %s AND themed_posts IS NOT NULL LIMIT 1", [edition])
    return Dossier(tuple(leads), tuple(debates), has_history=bool(earlier))


class _Volume:
    def __init__(self, day: Day) -> None:
        self._day = day
        select = "SELECT count(*) FROM editions WHERE edition >= %s AND edition < %s AND themed_posts IS NOT NULL"
        self._days = day.db.value(select, [str(day.present.day - WEEK * DAY), day.plan.edition])

    def swell(self, story: Story, post_ids: list[str]) -> float | None:
        """A story whose posts have moved between themes has no history of its own, so it is counted by meaning."""
        if 2 * max(Counter(self._day.posts[post_id].handle for post_id in post_ids).values()) > len(post_ids):
            return None  # One account's campaign is no surge.
        if story.history.trend == "growing":
            return story.posts / story.history.usual_posts
        if story.history.trend != "unknown" or not self._days:
            return None
        direction = self._day.direction(post_ids)
        week, today = (len(period.near(direction)) for period in self._periods)
        usual = max(week, 1) / self._days
        return today / usual if today >= max(_SURGE_RATIO * usual, usual + _SURGE_POSTS) else None

    @cached_property
    def _periods(self) -> tuple[EmbeddedPosts, EmbeddedPosts]:
        db, window = self._day.db, self._day.plan.window
        return posts_between(db, window.start - WEEK * DAY, window.start), posts_between(db, window.start, window.end)


def _repeats(day: Day, post_ids: list[str], covered: Vectors) -> float:
    if not len(covered):
        return 0
    sample = post_ids[:: 1 + len(post_ids) // _MOST_COMPARED]
    return float(((day.matrix(sample) @ covered.T).max(axis=1) >= _SAID_BEFORE_COSINE).mean())
