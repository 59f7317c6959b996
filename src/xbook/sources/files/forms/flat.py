"""A row of named cells, from a table or from JSON."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property

from xbook.posts import Profile
from xbook.sources import rows
from xbook.sources.files.drafts import Draft, FileProblem, Setting, handle_from, no_author
from xbook.sources.files.forms import twarc_csv
from xbook.sources.files.forms.cells import is_blank, is_true
from xbook.sources.files.forms.clock import Clock, agrees_in_some_zone
from xbook.sources.files.forms.columns import Layout
from xbook.sources.files.forms.flat_post import build_entry
from xbook.sources.files.forms.ids import RoundedId, id_from, is_long, is_made_up, may_be_rounded, time_in_id
from xbook.sources.links import STATUS_LINK, handle_linked, is_anothers
from xbook.sources.rows import Row

_OFFSET = re.compile(r"[+-]\d\d:?\d\d")
_LOCAL_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d)?")
_REFERENCE_IDS = ("reply_to_id", "reply_to_user_id", "quoted_id", "reposted_id")
_ID_FIELDS = ("post_id", "user_id", *_REFERENCE_IDS)
# Some tools record when they sent or saw a post.
_MOST_LAG = timedelta(minutes=1)


class FlatRows:
    """The rows of one file or sheet. `again` goes through them anew, for what one row cannot settle."""

    def __init__(
        self, name: str, setting: Setting, author: Profile | None, again: Callable[[], Iterable[tuple[Row, Layout]]]
    ) -> None:
        self._name, self._setting, self._author, self._again = name, setting, author, again
        self.clock = Clock(name, setting, self._all_times)

    def draft(self, row: Row, layout: Layout, place: str) -> Draft:
        cells = {field: row.get(column) for field, column in layout.items()}
        if "short_text" in cells and is_blank(cells["text"]) and cells["short_text"]:
            cells["text"] = cells["short_text"]
        post_id = self._post_id(cells, layout)
        posted_at = self.clock.read(_time_cell(cells), layout["posted_at"], post_id, place)
        if self._links_to_earlier_post(cells, posted_at):
            cells["url"] = post_id = None
        handle = cells.get("handle")
        handle = handle_from(handle) if handle and handle != " " else self._unnamed_author(cells, layout)
        key = twarc_csv.first_id(cells["edit_ids"]) if "edit_ids" in cells else None
        key = key or post_id or rows.content_id(handle, posted_at, rows.unescaped(str(cells["text"])).strip())
        network_id = self._other_id("user_id", cells, layout, place)

        def build() -> rows.Entry:
            for field in _REFERENCE_IDS:
                if field in cells:
                    cells[field] = self._other_id(field, cells, layout, place)
            cells.update(post_id=key, version_id=post_id, handle=handle, user_id=network_id, posted_at=posted_at)
            return build_entry(cells, layout)

        return Draft(place, handle, network_id, key, posted_at, build)

    def _post_id(self, cells: Row, layout: Layout) -> str | None:
        try:
            return self._exact_id("post_id", cells, layout) or _linked_id(cells)
        except RoundedId as error:
            if linked := _linked_id(cells):
                return linked
            raise FileProblem(str(error)) from None

    def _links_to_earlier_post(self, cells: Row, posted_at: datetime) -> bool:
        """Times alone could be wrong, so the column must also show that it holds what posts share."""
        if not is_blank(cells.get("post_id")) or not (made_at := time_in_id(_linked_id(cells))):
            return False
        is_earlier = posted_at - made_at > _MOST_LAG
        return is_earlier and self._urls_are_shared_links and not agrees_in_some_zone(posted_at, made_at)

    @cached_property
    def _urls_are_shared_links(self) -> bool:
        urls = (row.get(layout["url"]) for row, layout in self._again() if "url" in layout)
        return any(str(url).startswith("http") and not STATUS_LINK.match(str(url)) for url in urls)

    def _other_id(self, field: str, cells: Row, layout: Layout, place: str) -> str | None:
        """A rounded one could join the wrong posts or accounts. The row is of use without it."""
        try:
            return self._exact_id(field, cells, layout)
        except RoundedId as error:
            self._setting.warn_once(self._name, field, f"{place}: {error}. Such ids are left out.")
            # It still shows that the row is a reply, quote or repost.
            return None if field.endswith("user_id") else ""

    def _exact_id(self, field: str, cells: Row, layout: Layout) -> str | None:
        if (value := cells.get(field)) is None:
            return None
        found = id_from(value, layout[field])
        if found and may_be_rounded(found) and not is_made_up(found) and self._all_ids_rounded:
            raise RoundedId(layout[field], found)
        return None if found in ("0", "-1") and field != "post_id" else found

    @cached_property
    def _all_ids_rounded(self) -> bool:
        """One long id that no float could give shows that the file keeps them whole."""
        ids = (_quiet_id(row, layout, field) for row, layout in self._again() for field in _ID_FIELDS)
        return all(may_be_rounded(found) for found in ids if found and is_long(found))

    def _all_times(self) -> Iterator[tuple[object, str | None]]:
        for row, layout in self._again():
            cells = {field: row.get(column) for field, column in layout.items()}
            yield _time_cell(cells), _quiet_id(row, layout, "post_id") or _linked_id(cells)

    def _unnamed_author(self, cells: Row, layout: Layout) -> str:
        link = STATUS_LINK.match(str(cells.get("url")))
        if link and handle_linked(link) and not _leads_to_original(cells, link[1]):
            return handle_from(link[1])
        if self._author:
            return self._author.handle
        if "handle" in layout:
            raise ValueError(f"it has no {layout['handle']}. Add its author's handle, or remove the row")
        raise no_author("Add a handle column, give that column's name as source.columns.handle")


def _time_cell(cells: Row) -> object:
    """twint keeps the offset of its local times in a column of its own."""
    moment, offset = _date_and_time(cells), cells.get("utc_offset")
    if offset and _OFFSET.fullmatch(str(offset)) and _LOCAL_TIME.fullmatch(str(moment)):
        return f"{moment}{offset}"
    return moment


def _date_and_time(cells: Row) -> object:
    """Some tables keep the date and the time of day apart."""
    day, clock = cells.get("posted_at"), cells.get("time_of_day")
    if clock is None or is_blank(day) or ":" not in str(clock):
        return day
    date = str(day).strip().removesuffix(" 00:00:00")
    if ":" in date or date.isdigit():
        return day
    return f"{date} {clock}" if ":" in str(clock).strip()[:3] else clock


def _quiet_id(row: Row, layout: Layout, field: str) -> str | None:
    try:
        return id_from(row.get(layout[field]), field) if field in layout else None
    except ValueError:
        return None


def _linked_id(cells: Row) -> str | None:
    """Only where the link leads to the row's own post, and not to one that it shares."""
    link = STATUS_LINK.match(str(cells.get("url")).strip())
    if not link or _leads_to_original(cells, link[1]):
        return None
    if is_true(cells.get("is_repost")) and cells.get("handle") and not handle_linked(link):
        return None  # It may be the original's.
    try:
        return None if is_anothers(link, handle_from(cells.get("handle"))) else link[2]
    except ValueError:
        return link[2]  # The row names no author, so the link does.


def _leads_to_original(cells: Row, linked_handle: str) -> bool:
    repost = rows.split_repost(str(cells.get("text")).lstrip())
    return repost is not None and repost[0].lower() == linked_handle.lower()
