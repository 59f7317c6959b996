"""What memory holds of a run of daily editions: its stories, and who was read."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

import numpy as np

from xbook.embedding.embedder import Vectors
from xbook.memory.vectors import unpacked
from xbook.posts import Sentiment
from xbook.storage.database import Database

# Daily clustering spreads a long story over neighbouring themes.
_SAME_STORY = 0.72
_MOST_THEMES = 400


class Appearance(NamedTuple):
    """A post on a story. It outlives the post's text."""

    post_id: str
    account_id: int
    posted_at: datetime
    day: date
    sentiment: Sentiment | None
    is_quotable: bool
    has_text: bool


@dataclass(eq=False)
class Storyline:
    theme_id: int
    """The largest of its themes."""
    name: str
    total: Vectors
    theme_ids: list[int]
    posts: list[Appearance] = field(default_factory=list)
    """Oldest first."""

    @property
    def direction(self) -> Vectors:
        direction: Vectors = self.total / np.linalg.norm(self.total)
        return direction


def storylines(db: Database, first: date, last: date, timezone: str, first_of: int | None = None) -> list[Storyline]:
    """The largest first. The theme `first_of` goes before them all, and leads its story."""
    named = {"first": str(first), "last": str(last), "zone": timezone, "lead": first_of, "most": _MOST_THEMES}
    themes = db.rows(
        "SELECT theme_id, (array_agg(name ORDER BY size DESC, edition))[1] AS name, "
        "array_agg(total ORDER BY edition) AS totals FROM theme_days WHERE edition BETWEEN %(first)s AND %(last)s "
        "GROUP BY theme_id ORDER BY theme_id = %(lead)s DESC, sum(size) DESC, theme_id LIMIT %(most)s",
        named,
    )
    stories: list[Storyline] = []
    story_of: dict[int, Storyline] = {}
    for theme in themes:
        story = Storyline(theme.theme_id, theme.name, np.sum(list(map(unpacked, theme.totals)), axis=0), [])
        # Against the leading theme alone, or a story would drift to take in its neighbours' neighbours.
        cosines = [float(other.direction @ story.direction) for other in stories]
        if max(cosines, default=0) >= _SAME_STORY:
            story = stories[int(np.argmax(cosines))]
        else:
            stories.append(story)
        story.theme_ids.append(theme.theme_id)
        story_of[theme.theme_id] = story
    for theme_id, *post in db.rows(
        "SELECT theme_id, post_id, posts.account_id, posts.posted_at, (posts.posted_at AT TIME ZONE %(zone)s)::date, "
        "sentiment, quotable, text IS NOT NULL AS has_text FROM post_themes JOIN posts USING (post_id) "
        "WHERE recorded_to IS NULL AND edition BETWEEN %(first)s AND %(last)s AND theme_id = ANY(%(themes)s) "
        "ORDER BY posts.posted_at, post_id",
        named | {"themes": list(story_of)},
    ):
        story_of[theme_id].posts.append(Appearance(*post))
    return [story for story in stories if story.posts]


def remembered_editions(db: Database, first: date, last: date) -> dict[str, str]:
    """Each daily edition that reached memory, with the hash of its posts."""
    select = "SELECT edition, themed_posts FROM editions WHERE edition BETWEEN %s AND %s AND themed_posts IS NOT NULL"
    return dict(db.rows(f"{select} ORDER BY edition", [str(first), str(last)]))


class Reading(NamedTuple):
    """How one account fared in one edition."""

    edition: str
    account_id: int | None
    status: str
    posts: int


def readings(db: Database, editions: Collection[str]) -> dict[str, list[Reading]]:
    """By the account's current handle, oldest first."""
    select = "SELECT handle, edition, account_id, status, posts FROM xbook.coverage WHERE edition = ANY(%s)"
    rows = db.rows(f"{select} ORDER BY lower(handle), edition", [list(editions)])
    spellings = {row.handle.lower(): row.handle for row in sorted(rows, key=lambda row: row.account_id is not None)}
    found = defaultdict(list)
    for handle, *reading in rows:
        found[spellings[handle.lower()]].append(Reading(*reading))
    return dict(found)


def posting_days(db: Database, first: date, last: date, timezone: str) -> list[date]:
    """The calendar days on which any account posted, within those editions."""
    return db.column(
        "SELECT DISTINCT (posted_at AT TIME ZONE %s)::date FROM post_themes "
        "WHERE recorded_to IS NULL AND edition BETWEEN %s AND %s ORDER BY 1",
        [timezone, str(first), str(last)],
    )
