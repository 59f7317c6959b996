"""The moments that a written time could mean."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dateutil import parser

_DAY_AND_MONTH = re.compile(r"(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?(\d{4}|\d{2})(?!\d),?(.*)", re.S)
_CLOCK = re.compile(r"[ T](\d{1,2}):(\d\d)(?::(\d\d))?")
_V1 = re.compile(r"\w{3} (\w{3}) (\d\d) (\d\d:\d\d:\d\d) \+0000 (\d{4})")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_NAMED_OFFSET = re.compile(r"\b(?:UTC|GMT) ?(?=[+-]\d)| \([A-Za-z ]+\)$")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# Only abbreviations that mean one thing: CST, IST and BST do not.
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONE_HOURS |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001
_UNLIKE_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001


def readings_of(value: object) -> dict[str | None, datetime]:
    """Keyed by date order where day and month come first, else by None. Empty for what is no time."""
    if isinstance(value, datetime):
        return {None: value}
    text = unicodedata.normalize("NFKC", str(value)).strip() if len(str(value)) < 100 else ""
    if match := _DAY_AND_MONTH.fullmatch(text):
        first, second, year = int(match[1]), int(match[2]), int(match[3])
        year += 2000 if len(match[3]) == 2 else 0
        orders = {"day_first": (second, first), "month_first": (first, second)}
        found = ((order, _on_date(year, *month_day, match[4])) for order, month_day in orders.items())
        return {order: moment for order, moment in found if moment}
    try:
        return {None: _unambiguous(text)}
    except (ArithmeticError, OSError, ValueError):
        return {}


def _on_date(year: int, month: int, day: int, rest: str) -> datetime | None:
    try:
        date = datetime(year, month, day)  # noqa: DTZ001
        if clock := _CLOCK.fullmatch(rest):
            return date.replace(hour=int(clock[1]), minute=int(clock[2]), second=int(clock[3] or 0))
        return _unambiguous(f"{date:%Y-%m-%d}{rest}")
    except (ArithmeticError, ValueError):
        return None


def _unambiguous(text: str) -> datetime:
    if _NUMBER.fullmatch(text) and len(text) != 8:
        return _from_number(float(text.replace(",", ".")))
    if (v1 := _V1.fullmatch(text)) and v1[1] in _MONTHS:
        return datetime.fromisoformat(f"{v1[4]}-{_MONTHS.index(v1[1]) + 1:02}-{v1[2]}T{v1[3]}Z")
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        return _from_words(text)


def _from_number(number: float) -> datetime:
    """A spreadsheet's count of days, or Unix time in seconds down to nanoseconds."""
    if 36_526 <= number < 73_051:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for scale in (1, 10**3, 10**6, 10**9):
        if 10**9 <= number / scale < 4 * 10**9:
            return datetime.fromtimestamp(number / scale, UTC)
    raise ValueError(number)


def _from_words(text: str) -> datetime:
    # dateutil reads GMT+2 as two hours behind, and fills what is missing from a default.
    text = _NAMED_OFFSET.sub("", text).replace("·", " ")
    if not re.search(r"^\d{4}|[A-Za-z]{3}.*\d{4}|\d-[A-Za-z]{3}-\d\d", text):
        raise ValueError(text)
    first, second = (parser.parse(text, default=default, tzinfos=_zone) for default in _UNLIKE_DEFAULTS)
    if first != second:
        raise ValueError(text)
    return first


def _zone(name: str | None, seconds: int | None) -> tzinfo | None:
    if seconds is not None:
        return timezone(timedelta(seconds=seconds))
    if name and name not in _ZONE_HOURS:
        raise ValueError(name)
    return timezone(timedelta(hours=_ZONE_HOURS[name])) if name else None
