"""The data behind a book's charts. Every series has one entry for each of `Charts.days`."""

from collections.abc import Collection
from datetime import date

from xbook.posts import Record, Side


class Tally(Record):
    """A story's posts in one edition. Those that are neither positive nor negative are neutral, or reposts."""

    posts: int = 0
    positive: int = 0
    negative: int = 0


class StorySeries(Record):
    theme_id: int
    name: str
    tallies: tuple[Tally | None, ...]
    """None for a day with no edition, which is not a day with no posts."""


class Attention(Record):
    """One account's posts over all the days, by theme id."""

    handle: str
    posts: dict[int, int]


class Course(Record):
    """Where one account stood at the end of each day: None before it first took a side."""

    handle: str
    stances: tuple[Side | None, ...]

    @property
    def has_moved(self) -> bool:
        return len(set(self.stances) - {None}) > 1


class ClaimSeries(Record):
    claim_id: str
    text: str
    courses: tuple[Course, ...]


class Charts(Record):
    days: tuple[date, ...] = ()
    """Consecutive daily editions."""
    stories: tuple[StorySeries, ...] = ()
    attention: tuple[Attention, ...] = ()
    """The busiest account first."""
    claims: tuple[ClaimSeries, ...] = ()

    def of_themes(self, theme_ids: Collection[int]) -> "Charts":
        """A chapter that is dropped leaves no trace in the charts."""
        stories = tuple(story for story in self.stories if story.theme_id in theme_ids)
        attention = tuple(
            Attention(handle=entry.handle, posts=posts)
            for entry in self.attention
            if (posts := {theme_id: count for theme_id, count in entry.posts.items() if theme_id in theme_ids})
        )
        return self.model_copy(update={"stories": stories, "attention": attention})
