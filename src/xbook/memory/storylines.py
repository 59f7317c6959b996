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
    edition: str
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
        "SELECT theme_id, post_id, posts.account_id, edition, posts.posted_at, "
        "(posts.posted_at AT TIME ZONE %(zone)s)::date, sentiment, quotable, text IS NOT NULL AS has_text "
        "FROM post_themes JOIN posts USING (post_id) "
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


def was_read(db: Database, account_ids: Collection[int], first: date, last: date) -> bool:
    """Whether every edition from `first` to `last` reached memory, with all the posts of these accounts."""
    count: int = db.value(
        "SELECT count(DISTINCT (edition, account_id)) FROM xbook.coverage "
        "WHERE edition = ANY(%s) AND account_id = ANY(%s) AND status IN ('ok', 'quiet')",
        [list(remembered_editions(db, first, last)), list(account_ids)],
    )
    return count == len(set(account_ids)) * ((last - first).days + 1)


def days_covered(db: Database, editions: Collection[str], timezone: str) -> dict[date, float]:
    """The share of each calendar day that those editions cover, oldest first. An edition straddles two days."""
    rows = db.rows(
        "SELECT day::date, least(1, sum(extract(epoch FROM least(closes, day + '1 day') - greatest(opens, day))) "
        "/ 86400) FROM (SELECT window_start AT TIME ZONE %(zone)s AS opens, "
        "window_end AT TIME ZONE %(zone)s AS closes FROM editions WHERE edition = ANY(%(editions)s)) windows, "
        "generate_series(date_trunc('day', opens), closes, '1 day') day WHERE day < closes GROUP BY 1 ORDER BY 1",
        {"zone": timezone, "editions": list(editions)},
    )
    return {day: float(share) for day, share in rows}
