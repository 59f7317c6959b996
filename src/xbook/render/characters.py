"""What a post's characters need before a page can hold them."""

import re
import unicodedata

_ODD_SPACE = re.compile("[\x0b\x0c\x1c-\x1f\x85\u2028\u2029]")
# Those that XML or HTML forbids, and the marks with which a post could turn round the words beside it.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufdd0-\ufdef"
    + "".join(chr(plane + last) for plane in range(0, 0x110000, 0x10000) for last in (0xFFFE, 0xFFFF))
    + "]"
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", _ODD_SPACE.sub(" ", text))


def lines_of(text: str) -> list[str]:
    return [line for line in (" ".join(printable(line).split()) for line in text.splitlines()) if line]


def is_right_to_left(text: str) -> bool:
    """By its first letter, as a browser decides."""
    strong = (kind for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL"))
    return next(strong, "L") != "L"


def ems_of(words: str) -> float:
    """A generous guess at their width, in whatever font they get."""
    return sum(map(_ems, words))


def _ems(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 1.25
    if character in "@MWmw%":
        return 0.95
    if character in " ijlft.,:'’":
        return 0.32
    return 0.7 if character.isupper() else 0.57
