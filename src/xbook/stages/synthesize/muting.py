"""Which of the day's posts are on a story that a reviewer asked not to see.

A story's posts drift between neighbouring themes, so they are found by meaning, whichever theme holds them.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from xbook.book.snapshot import Debate, QuietStory
from xbook.config.calendar import DAY
from xbook.embedding.embedder import Vectors
from xbook.memory.feedback import Unwanted, stems_of
from xbook.memory.vectors import unpacked
from xbook.stages.synthesize.day import Day

# The least cosine to the story: of a post, and of a post with a word that marks the story.
_POST, _MARKED_POST = 0.6, 0.3
# Of a whole theme, and of the theme that has the story's id, which can wander to other news.
_THEME, _OWN_THEME = 0.8, 0.6


class Muting:
    def __init__(self, day: Day, themes: Mapping[int, list[str]], stories: Sequence[Unwanted]) -> None:
        self._day, self._stories = day, stories
        self.posts = {post_id for story in stories for post_id in self._posts_on(story)}
        self.themes = {theme_id for theme_id, post_ids in themes.items() if self._is_on_one(theme_id, post_ids)}
        self.posts.update(*(themes[theme_id] for theme_id in self.themes))
        self.shown = {
            theme_id: [post_id for post_id in post_ids if post_id not in self.posts]
            for theme_id, post_ids in themes.items()
            if theme_id not in self.themes
        }

    def debates(self, debates: Sequence[Debate]) -> list[Debate]:
        """Less those whose evidence of the day is mostly on a muted story."""
        if not self.posts:
            return list(debates)
        select = "SELECT claim_id, array_agg(post_id) FROM standing_observations WHERE post_id = ANY(%s) GROUP BY 1"
        evidence = dict(self._day.db.rows(select, [list(self._day.posts)]))
        return [debate for debate in debates if not self._is_mostly_muted(evidence.get(debate.claim_id, ()))]

    def quiet_stories(self, stories: Sequence[QuietStory]) -> list[QuietStory]:
        """That a muted story has ended is no news either."""
        select = "SELECT theme_id, total FROM theme_days WHERE edition = %s AND theme_id = ANY(%s)"
        rows = self._day.db.rows(select, [str(self._day.present.day - DAY), [story.theme_id for story in stories]])
        muted = {row.theme_id for row in rows if self._is_near_one(row.theme_id, unpacked(row.total))}
        return [story for story in stories if story.theme_id not in muted]

    def _posts_on(self, story: Unwanted) -> list[str]:
        def is_on(post_id: str, cosine: float) -> bool:
            if cosine >= _POST or post_id in story.post_ids:
                return True
            return cosine >= _MARKED_POST and not story.words.isdisjoint(stems_of(self._day.posts[post_id]))

        vectors = self._day.vectors
        return [post_id for post_id, vector in vectors.items() if is_on(post_id, float(vector @ story.direction))]

    def _is_on_one(self, theme_id: int, post_ids: list[str]) -> bool:
        return self._is_mostly_muted(post_ids) or self._is_near_one(theme_id, self._day.direction(post_ids))

    def _is_near_one(self, theme_id: int, total: Vectors) -> bool:
        direction = total / np.linalg.norm(total)
        return any(
            direction @ story.direction >= (_OWN_THEME if story.theme_id == theme_id else _THEME)
            for story in self._stories
        )

    def _is_mostly_muted(self, post_ids: Collection[str]) -> bool:
        return 2 * len(self.posts.intersection(post_ids)) > len(post_ids)
