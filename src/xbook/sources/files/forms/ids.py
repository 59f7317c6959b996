"""Ids, which spreadsheets round and in which X keeps the time."""

import re
from datetime import datetime, timedelta
from decimal import Decimal

from xbook.sources.files.forms.cells import is_blank
from xbook.sources.snowflake import time_of

_DECIMAL = re.compile(r"\d+(?:[.,]\d+)?[eE]\+\d{1,3}|\d+[.,]\d+(?:[eE]\d{1,3})?", re.ASCII)
_EXCEL_TEXT = re.compile(r"""'(\d+)'?|="(\d+)"|"(\d+)"|x(\d{15,20})""")
_LONG_NUMBER = re.compile(r"[0-9]{17,20}")
_EXACT_DIGITS = 15
_MOST_ROUNDED = 10**5
# A row's time may be in any zone, and may be a date alone.
_MOST_ASTRAY = timedelta(hours=14 + 24)


class RoundedId(ValueError):
    def __init__(self, column: str, value: object) -> None:
        super().__init__(
            f"its {column} {str(value)[:40]} has lost digits, as when a spreadsheet rounds a long number. "
            "Export it again with ids as text, add a url column of each post's own address, or remove the column"
        )


def id_from(value: object, column: str) -> str | None:
    if type(value) is int or (type(value) is str and value.isdigit()):
        return str(value)
    if is_blank(value):
        return None
    if isinstance(value, bool) or not isinstance(value, str | float):
        raise ValueError(f"its {column} {str(value)[:40]} is no id. Export ids as text")
    text = str(value).strip()
    if protected := _EXCEL_TEXT.fullmatch(text):
        return protected[1] or protected[2] or protected[3] or protected[4]
    if not _DECIMAL.fullmatch(text):
        return text
    number = Decimal(text.replace(",", "."))
    if number.as_tuple().exponent > 0 or number != int(number):  # type: ignore[operator]
        raise RoundedId(column, text)
    if "e" in text.lower() and number >= 10**_EXACT_DIGITS:
        raise RoundedId(column, text)
    return str(int(number))


def is_long(post_id: str) -> bool:
    return _EXACT_DIGITS + 1 < len(post_id) <= 20 and post_id.isascii() and post_id.isdigit()


def may_be_rounded(post_id: str) -> bool:
    """True of every id that went through a float, and by chance of a few real ones in a hundred."""
    return post_id[-1] == "0" and is_long(post_id) and Decimal(repr(float(post_id))) == int(post_id)


def is_made_up(post_id: str) -> bool:
    return "000000" in post_id


def time_in_id(post_id: str | None) -> datetime | None:
    """Only for what looks like one of X's ids since November 2010."""
    if post_id is None or not is_long(post_id) or is_made_up(post_id):
        return None
    return time_of(post_id)


def shows_link_is_shared(post_id: str, posted_at: datetime, url: str) -> bool:
    """X made this id at about that time, so the post's own address would hold it, or what it was rounded from."""
    if post_id in url or not (made_at := time_in_id(post_id)) or abs(made_at - posted_at) > _MOST_ASTRAY:
        return False
    return all(abs(int(digits) - int(post_id)) >= _MOST_ROUNDED for digits in _LONG_NUMBER.findall(url))
