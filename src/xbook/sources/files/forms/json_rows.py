"""Finds the rows in a JSON file's values, and tells their forms apart by their keys."""

from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from typing import Any

from xbook.errors import InputError
from xbook.posts import Profile
from xbook.sources.api_v2.includes import Includes
from xbook.sources.api_v2.page import errors_of, is_user
from xbook.sources.files.drafts import Draft, FileProblem, Setting
from xbook.sources.files.formats.json_values import LIST_KEYS, SCRIPT_START, LongList, json_values
from xbook.sources.files.formats.text import TextDocument
from xbook.sources.files.forms import v1, v2
from xbook.sources.files.forms.archive import Notes, archive_author
from xbook.sources.files.forms.columns import Layout, holds_posts, layout_of, what_is_missing
from xbook.sources.files.forms.feed import feed_draft
from xbook.sources.files.forms.flat import FlatRows
from xbook.sources.files.forms.own import is_own, own_draft
from xbook.sources.files.listing import ARCHIVE_PART
from xbook.sources.rows import Fault, Row, fault_at, object_in

_WRAPPER_KEYS = frozenset((*LIST_KEYS, "errors", "meta", "title"))
_TEXT_KEYS = frozenset(("text", "full_text"))
_STREAM_NOTICES = frozenset(("delete", "limit", "scrub_geo", "status_withheld", "user_withheld", "disconnect"))
# A row with none of these and no object in it is flat, which spares most rows the tests of each form.
_TELLING_KEYS = frozenset(("posted_at", "author_id", "edit_history_tweet_ids", "edit_history_post_ids", "username"))
_NO_HOLDER: Row = {}


class JsonRows:
    def __init__(self, text: TextDocument, setting: Setting) -> None:
        self._text, self._name, self._setting = text, str(text), setting
        script = SCRIPT_START.match(text.start())
        if script and not script[1].startswith(("tweet", "community_tweet")):
            raise InputError(f"{text} is an archive's {script[1]} file. Name its tweets.js, its folder or its zip.")
        self._is_archive = bool(script or ARCHIVE_PART.fullmatch(text.document.path.name))
        self._flat = FlatRows(self._name, setting, self._author, self._flat_rows)
        self._layout_of = lru_cache(maxsize=64)(partial(layout_of, configured=setting.source.columns))
        self._holder, self._includes = _NO_HOLDER, Includes({}, self._author)
        self._refusal: str | None = None

    def drafts(self) -> Iterator[Draft | Fault]:
        found = False
        for place, row, holder in self._rows():
            try:
                if draft := self._draft(row, holder, place):
                    found = True
                    yield draft
            except FileProblem as error:
                raise InputError(f"{place}: {error}.") from None
            except ValueError as error:
                yield fault_at(place, error, self._handle_in(row, holder))
        if self._refusal and not found:
            raise InputError(f"{self._refusal}, and the file holds no posts. Fetch it again, or remove it.")
        if self._refusal:
            self._setting.warn_once(self._name, "errors", f"{self._refusal}, so posts may be missing.")

    @cached_property
    def _author(self) -> Profile | None:
        document = self._text.document
        return (archive_author(document) if self._is_archive else None) or self._setting.author_of(document.path)

    @cached_property
    def _whole_text(self) -> v1.WholeText | None:
        return Notes(self._text.document).whole_text if self._is_archive else None

    def _rows(self) -> Iterator[tuple[str, Any, Row]]:
        """Each with its place, and the page, account or raw file that holds it."""
        for number, value in enumerate(json_values(self._text), start=1):
            place = f"{self._name}, row {number}"
            if type(value) is dict and not _WRAPPER_KEYS.isdisjoint(value):
                yield from self._unwrapped(value, place, _NO_HOLDER)
            else:
                yield place, value, _NO_HOLDER

    def _unwrapped(self, value: Any, place: str, holder: Row) -> Iterator[tuple[str, Any, Row]]:
        if not isinstance(value, dict) or _WRAPPER_KEYS.isdisjoint(value) or self._is_post(value):
            yield place, value, holder
            return
        lists = [items for key in LIST_KEYS if isinstance(items := value.get(key), list | LongList)]
        if isinstance(value.get("data"), dict):
            lists.append([value["data"]])
        if not any(lists) and (errors := errors_of(value)):
            cause = errors[0].get("detail") or errors[0].get("message") or errors[0].get("title")
            self._refusal = self._refusal or f"{place}: X answered with an error ({str(cause)[:200]})"
        elif not lists and not v2.is_page(value):
            yield place, value, holder
        elif "edition" in value and value.get("status") not in (None, "ok", "quiet"):
            message = f"{self._name} was saved as {str(value['status'])[:20]}, so posts may be missing."
            self._setting.warn_once(self._name, "status", message)
        for items in lists:
            for number, item in enumerate(items, start=1):
                yield from self._unwrapped(item, f"{place}, item {number}", value)

    def _is_post(self, value: Row) -> bool:
        """A post may have a column that is named like a wrapper's key."""
        layout = self._layout_of(tuple(value))
        return not _TEXT_KEYS.isdisjoint(value) or (holds_posts(layout) and "handle" in layout)

    def _draft(self, row: Any, holder: Row, place: str) -> Draft | None:
        if type(row) is not dict:
            raise ValueError("it is not a JSON object. Remove it, or export the file again")
        types = set(map(type, row.values()))
        if dict in types or list in types or holder or not _TELLING_KEYS.isdisjoint(row):
            if draft := self._known_form(object_in(row, "tweet") or row, holder, place):
                return draft
            row = _flattened(row) if dict in types else row
        layout = self._layout_of(tuple(row))
        if holds_posts(layout):
            row = row if "handle" in layout or not holder else _with_handle(row, holder)
            return self._flat.draft(row, self._layout_of(tuple(row)) if holder else layout, place)
        self._pass_over(row, holder, place)
        return None

    def _known_form(self, row: Row, holder: Row, place: str) -> Draft | None:
        clock = self._flat.clock
        if is_own(row):
            return own_draft(row, place, clock, object_in(holder, "profile"))
        if "tweets" in holder and "handle" in holder and "createdAt" in row:
            return feed_draft(holder, row, place, clock)
        if v1.is_v1(row) or (self._is_archive and "full_text" in row):
            if v1.is_cut(row):
                message = f"{place}: X cut its text short. Fetch with tweet_mode=extended for whole posts."
                self._setting.warn_once(self._name, "cut", message)
            return v1.v1_draft(row, place, clock, self._author, self._whole_text)
        if v2.is_v2(row, in_page=v2.is_page(holder)):
            if holder is not self._holder:
                self._holder, self._includes = holder, Includes(holder, self._author)
            return v2.v2_draft(row, place, self._includes)
        return None

    def _pass_over(self, row: Row, holder: Row, place: str) -> None:
        """Refuses the row, unless it is one of the things that X sends among posts."""
        if "data" in holder and is_user(row) and "name" in row:
            self._setting.warn_once(self._name, "users", f"{place}: it is a profile, not a post, and is left out.")
        elif row and _STREAM_NOTICES.issuperset(key.partition(".")[0] for key in row):
            self._setting.warn_once(self._name, "notice", f"{place}: it is a stream's notice, and is left out.")
        elif row:
            raise ValueError(f"it has {what_is_missing(list(row), self._setting.source.columns)}")

    def _flat_rows(self) -> Iterator[tuple[Row, Layout]]:
        for _, row, _ in self._rows():
            if isinstance(row, dict):
                row = _flattened(row)
                yield row, self._layout_of(tuple(row))

    def _handle_in(self, row: Any, holder: Row) -> object:
        if not isinstance(row, dict):
            return None
        row = _flattened(row)
        named = row.get(self._layout_of(tuple(row)).get("handle", "")) or holder.get("handle")
        return named or (self._includes.handle_of(row) if holder is self._holder else None)


def _with_handle(row: Row, account: Row) -> Row:
    account = object_in(account, "user", "account", "author", "profile") | account
    handle = account.get("handle") or account.get("username") or account.get("screen_name")
    return row | {"handle": handle} if handle else row


def _flattened(row: Row, prefix: str = "", levels: int = 3) -> Row:
    """`{"user": {"username": …}}` gives the column `user.username`."""
    flat: Row = {}
    for key, value in row.items():
        if not isinstance(value, dict):
            flat[prefix + key] = value
        elif levels:
            flat |= _flattened(value, f"{prefix}{key}.", levels - 1)
    return flat
