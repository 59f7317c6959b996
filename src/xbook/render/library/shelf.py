"""What the library lists. It is all published text: a theme's own name may come from a draft that was rejected."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

from xbook.book.edition import minutes_to_read, revised_at
from xbook.book.wording import MONTHS, date_range
from xbook.config.calendar import days_of, is_anthology
from xbook.storage.artifacts import revision_folder
from xbook.storage.database import Database, query


class Listing(NamedTuple):
    number: int
    title: str
    theme_id: int | None


@dataclass(frozen=True)
class Volume:
    edition: str
    revision: int
    content_hash: str
    title: str
    word_count: int
    window_end: datetime
    chapters: tuple[Listing, ...]

    @property
    def folder(self) -> str:
        """A revision's files are all written before its row. Their copies in books/{edition}/ come later."""
        return revision_folder(self.edition, self.revision)

    @property
    def is_anthology(self) -> bool:
        return is_anthology(self.edition)

    @property
    def day(self) -> date:
        return days_of(self.edition)[1]

    @property
    def dated(self) -> str:
        return date_range(*days_of(self.edition))

    @property
    def month(self) -> str:
        return f"{self.day:%Y-%m}"

    @property
    def month_name(self) -> str:
        return f"{MONTHS[self.day.month - 1]} {self.day.year}"

    @property
    def minutes(self) -> int:
        return minutes_to_read(self.word_count)

    @property
    def updated(self) -> datetime:
        return revised_at(self.window_end, self.revision)


@dataclass(frozen=True)
class Story:
    theme_id: int
    volumes: tuple[Volume, ...]
    """The newest first."""

    def chapters_in(self, volume: Volume) -> list[Listing]:
        return [chapter for chapter in volume.chapters if chapter.theme_id == self.theme_id]

    @property
    def name(self) -> str:
        return self.chapters_in(self.dailies[0])[0].title

    @property
    def dailies(self) -> list[Volume]:
        return [volume for volume in self.volumes if not volume.is_anthology]

    @property
    def days(self) -> list[date]:
        return [volume.day for volume in self.dailies]

    @property
    def dated(self) -> str:
        return date_range(min(self.days), max(self.days))


def published_volumes(db: Database) -> list[Volume]:
    rows = (row._asdict() for row in db.rows(query("library_shelf")))
    return [Volume(**row | {"chapters": tuple(Listing(*chapter) for chapter in row["chapters"])}) for row in rows]


def running_stories(volumes: list[Volume]) -> dict[int, Story]:
    """The themes with a chapter on two days or more. The latest come first, and of those the longest."""
    told: dict[int, list[Volume]] = defaultdict(list)
    for volume in volumes:
        for theme_id in {chapter.theme_id for chapter in volume.chapters if chapter.theme_id is not None}:
            told[theme_id].append(volume)
    stories = [Story(theme_id, tuple(found)) for theme_id, found in sorted(told.items())]
    running = [story for story in stories if len(story.dailies) > 1]
    running.sort(key=lambda story: (story.days[0], len(story.days)), reverse=True)
    return {story.theme_id: story for story in running}
