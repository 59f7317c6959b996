"""One reply of the API."""

from dataclasses import dataclass, field
from typing import Any

from xbook.posts import Profile
from xbook.sources.api_v2.includes import Includes, profile_of
from xbook.sources.api_v2.post import read_post
from xbook.sources.rows import Entry, Fault, Row, fault_at, objects_in


@dataclass
class Page:
    entries: list[Entry] = field(default_factory=list)
    """The posts of `data` in its order, each once, as its newest version."""
    profiles: list[Profile] = field(default_factory=list)
    """The users of `data`, then those of `includes`."""
    errors: list[Row] = field(default_factory=list)
    """X's own error objects."""
    faults: list[Fault] = field(default_factory=list)
    """Items that could not be read."""


def read_page(page: Row, author: Profile | None = None) -> Page:
    """`author` is whose timeline it is, for posts that name no author."""
    includes, result = Includes(page, author), Page(errors=errors_of(page))
    newest: dict[str, Entry] = {}
    for number, item in enumerate(_items_of(page), start=1):
        try:
            if not isinstance(item, dict):
                raise ValueError("it is not a JSON object. Fetch it again")
            if is_user(item):
                result.profiles.append(profile_of(item))
                continue
            entry = read_post(item, includes)
            if entry.version >= newest.get(entry.post.post_id, entry).version:
                newest[entry.post.post_id] = entry
        except ValueError as error:
            handle = includes.handle_of(item) if isinstance(item, dict) else None
            result.faults.append(fault_at(f"item {number}", error, handle))
    result.entries = list(newest.values())
    for number, user in enumerate(includes.users.values(), start=1):
        try:
            result.profiles.append(profile_of(user))
        except ValueError as error:
            result.faults.append(fault_at(f"included user {number}", error, user.get("username")))
    return result


def _items_of(page: Row) -> list[Any]:
    data = page.get("data")
    return [] if data is None else data if isinstance(data, list) else [data]


def errors_of(page: Row) -> list[Row]:
    """A refused request's whole body is one error."""
    refused = "data" not in page and "title" in page and ("detail" in page or "status" in page)
    return objects_in(page, "errors") or ([page] if refused else [])


def is_user(item: Row) -> bool:
    return "username" in item and "text" not in item
