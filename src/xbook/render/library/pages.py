"""The library's pages, each with all that it depends on."""

import hashlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import groupby

from xbook.render.library.shelf import Volume, running_stories

_RECENT_EDITIONS = 7
_RECENT_ANTHOLOGIES = 6
_RECENT_STORIES = 8
_STRIP_DAYS = 14
_FEED_ENTRIES = 20
# Only these need their books opened. Older chapters are listed by title.
_TOLD_IN_FULL = 10


@dataclass(frozen=True)
class Site:
    title: str
    name: str | None
    base_url: str | None

    def id_of(self, *parts: str) -> str:
        return uuid.uuid5(uuid.NAMESPACE_URL, "/".join(["xbook", self.name or self.title, *parts])).urn


@dataclass(frozen=True)
class Page:
    path: str
    """Within library/."""
    template: str
    values: dict[str, object]

    def fingerprint(self, shared: str) -> str:
        return hashlib.sha256(repr((shared, self.values)).encode()).hexdigest()[:16]


def pages_of(volumes: list[Volume]) -> Iterator[Page]:
    """A page comes after those that it links to, but for the links back to the front."""
    stories = running_stories(volumes)
    for story in stories.values():
        yield Page(f"stories/{story.theme_id}.html", "story.html", {"story": story, "in_full": _TOLD_IN_FULL})
    yield Page("stories.html", "stories.html", {"stories": list(stories.values())})

    def runs_in(listed: list[Volume]) -> list[int]:
        themes = {chapter.theme_id for volume in listed for chapter in volume.chapters}
        return sorted(theme_id for theme_id in stories if theme_id in themes)

    newest_first = sorted(volumes, key=lambda volume: volume.day, reverse=True)
    months = [list(month) for _, month in groupby(newest_first, key=lambda volume: volume.month)]
    for month in months:
        yield Page(f"{month[0].month}.html", "month.html", {"volumes": month, "running": runs_in(month)})
    yield Page("feed.xml", "feed.xml", {"volumes": volumes[:_FEED_ENTRIES]})
    dailies = [volume for volume in newest_first if not volume.is_anthology][:_RECENT_EDITIONS]
    anthologies = [volume for volume in newest_first if volume.is_anthology][:_RECENT_ANTHOLOGIES]
    front: dict[str, object] = {
        "dailies": dailies,
        "anthologies": anthologies,
        "running": runs_in([*dailies, *anthologies]),
        "stories": list(stories.values())[:_RECENT_STORIES],
        "strip": [dailies[0].day - timedelta(days=ago) for ago in reversed(range(_STRIP_DAYS)) if dailies],
        "months": [(month[0].month, month[0].month_name, len(month)) for month in months],
        "editions": len(volumes),
    }
    yield Page("index.html", "index.html", front)
