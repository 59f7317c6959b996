"""What the readers of all file forms share."""

import hashlib
import html
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from xbook.posts import HANDLE_PATTERN, MAX_POST_CHARACTERS, Embedded, Engagement, Kind, Post, Profile

Row = dict[str, Any]

# html.unescape alone would also rewrite "&copy=1" in a link.
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|nbsp|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_FLOAT = re.compile(r"\d\.\d+[eE]\+?\d+")
_LEADING_MENTION = re.compile(r"@(\w{1,30})", re.ASCII)
_REPOST = re.compile(r"RT\s+@([A-Za-z0-9_]{1,30}|(?:[A-Za-z0-9][A-Za-z0-9-]{0,30}\.){1,4}[A-Za-z]{2,20})(?::\s*|\s+|$)")


@dataclass(frozen=True)
class Entry:
    """A post, with what its file says of the author."""

    post: Post
    profile: Profile
    version: int = 0
    """Higher for each later edit of one post."""


@dataclass(frozen=True)
class Fault:
    """A row or file that cannot be read."""

    message: str
    handle: str | None
    """Whose posts it may hold: the row's author, or for a whole file its name."""
    whole_file: bool = False

    @property
    def names_account(self) -> bool:
        return bool(re.fullmatch(f"@?{HANDLE_PATTERN}", self.handle or ""))


def fault_at(place: str, error: ValueError, handle: object = None) -> Fault:
    cause = str(error)
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        cause = f"its {key} is wrong ({problem['msg'].removeprefix('Value error, ')}). Correct it"
        if problem["type"] in ("string_too_long", "too_long"):
            cause = f"its {key} is over the limit of {MAX_POST_CHARACTERS:,} characters. Shorten it"
    return Fault(f"{place}: {cause}.", handle if isinstance(handle, str) else None)


def object_in(row: Row, *keys: str) -> Row:
    """The first of `keys` that holds an object, else an empty one."""
    for key in keys:
        if isinstance(value := row.get(key), dict):
            return value
    return {}


def objects_in(row: Row, *keys: str) -> list[Row]:
    return [item for key in keys if isinstance(items := row.get(key), list) for item in items if isinstance(item, dict)]


def address(handle: str, post_id: str | None) -> str | None:
    return f"https://x.com/{handle}/status/{post_id}" if post_id and post_id.isdigit() else None


def required(row: Row, key: str) -> Any:
    if row.get(key) is None:
        raise ValueError(f"it has no {key}. Add one, or remove the row")
    return row[key]


def text_in(row: Row, key: str) -> str:
    text = required(row, key)
    if not isinstance(text, str):
        raise ValueError(f"its {key} is not text. Put it in quotes")
    return text


def unescaped(text: str) -> str:
    if "&" not in text or text.count("&") == text.count("&amp;"):
        return text.replace("&amp;", "&")
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def id_in(row: Row, key: str) -> str | None:
    value = row.get(key)
    if isinstance(value, bool) or not isinstance(value, str | int | None) or _FLOAT.fullmatch(str(value)):
        raise ValueError(f"its {key} {str(value)[:40]} has lost digits or is no id. Export ids as text")
    return None if value is None else str(value).strip() or None


def content_id(handle: str, posted_at: datetime, text: str) -> str:
    """For a post whose file gives it no id."""
    content = f"{handle.lower()}\n{posted_at.isoformat()}\n{text}"
    return hashlib.sha256(content.encode(errors="replace")).hexdigest()[:24]


def time_in(row: Row, key: str) -> datetime:
    """A time with no zone is UTC, as in X's own exports."""
    value = required(row, key)
    try:
        moment = datetime.fromisoformat(value.strip().upper())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (AttributeError, OverflowError, ValueError):
        moment = None
    if moment is None or not 1970 <= moment.year < 3000:
        raise ValueError(f"its {key} {str(value)[:40]!r} is not a time. Write it as 2020-10-14T09:30:00Z")
    return moment


def engagement_in(row: Row, likes: str, reposts: str, replies: str) -> Engagement | None:
    counts = {"likes": row.get(likes), "reposts": row.get(reposts), "replies": row.get(replies)}
    known = {name: count for name, count in counts.items() if count not in (None, "")}
    return Engagement.model_validate(known) if known else None


def split_repost(text: str) -> tuple[str, str] | None:
    """The author and words of the original, where `text` is a repost."""
    match = _REPOST.match(text)
    return (match[1], text[match.end() :]) if match else None


def mentioned_first(text: str) -> Row | None:
    """In a file with no reply fields, a leading mention is the only sign of a reply."""
    match = _LEADING_MENTION.match(text)
    return {"handle": match[1]} if match else None


def kind_of(quoted: Embedded | Row | None, parent: Embedded | Row | None) -> Kind:
    if quoted is not None:
        return "quote"
    return "post" if parent is None else "reply"
