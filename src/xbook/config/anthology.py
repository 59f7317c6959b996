"""An anthology's settings, its name, and the editions that a scheduled one covers."""

import re
from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import Field

from xbook.config.section import Positive, Section
from xbook.errors import InputError

Frequency = Literal["weekly", "monthly", "never"]

MAX_DAYS = 366

_NAME = re.compile(r"(?P<first>\d{4}-\d\d-\d\d)_(?P<last>\d{4}-\d\d-\d\d)(?:_theme-(?P<theme>[1-9]\d{0,17}))?")


class AnthologySettings(Section):
    target_word_count: Annotated[Positive, Field(ge=500)] = 10_000
    max_chapters: Annotated[int, Field(gt=0, le=100)] = 8


def anthology_name(first: date, last: date, theme_id: int | None = None) -> str:
    if last <= first:
        raise InputError(f"An anthology from {first} must end on a later day, not on {last}.")
    if (days := (last - first).days + 1) > MAX_DAYS:
        raise InputError(f"That is {days:,} days, over the limit of {MAX_DAYS} for an anthology. Check the dates.")
    return f"{first}_{last}{f'_theme-{theme_id}' if theme_id else ''}"


def is_anthology_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def theme_of(edition: str) -> int | None:
    match = _NAME.fullmatch(edition)
    return int(match["theme"]) if match and match["theme"] else None


def last_period(today: date, frequency: Frequency) -> tuple[date, date]:
    """The latest week, from Monday, or else calendar month, that ended before `today`."""
    if frequency == "weekly":
        monday = today - timedelta(days=today.weekday() + 7)
        return monday, monday + timedelta(days=6)
    last = today.replace(day=1) - timedelta(days=1)
    return last.replace(day=1), last
