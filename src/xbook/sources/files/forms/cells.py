"""Counts, flags and blanks, as spreadsheets and people write them."""

import re
import unicodedata
from decimal import Decimal

_BLANKS = frozenset(("", "-", "–", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "\\n"))
_TRUE = frozenset(("true", "t", "yes", "y", "1", "1.0"))
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([,. '’])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]0+)?", re.ASCII)
_NUMBER = re.compile(r"(\d{1,16}(?:[.,]\d{1,16})?(?:e\+?\d{1,2})?) ?([km]?)", re.ASCII)
_SCALES = {"": 1, "k": 1_000, "m": 1_000_000}


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _BLANKS)


def is_true(value: object) -> bool:
    return value is not None and str(value).strip().lower() in _TRUE


def count_from(value: object, column: str) -> int | None:
    """A count is whole, so 1.204 and 1,204 are both a thousand and more."""
    if type(value) is int:
        return value
    if type(value) is str and value.isdecimal() and len(value) < 17:
        return int(value)
    if is_blank(value):
        return None
    text = unicodedata.normalize("NFKC", str(value)[:40]).strip().lower()
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if match := _NUMBER.fullmatch(text):
        number = Decimal(match[1].replace(",", ".")) * _SCALES[match[2]]
        if number == int(number):
            return int(number)
    raise ValueError(f"its {column} {str(value)[:40]!r} is not a count. Write a whole number, or leave it empty")
