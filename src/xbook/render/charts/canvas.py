"""SVG that needs no style sheet, and reads on light paper and dark. It is as wide as a phone's screen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from xml.etree.ElementTree import Element, SubElement, tostring

from xbook.book import wording
from xbook.render.characters import ems_of, printable

WIDTH = 360
LINE = 14
LABEL_WIDTH = 130
FEWEST_DAYS = 3

INK, ON_COLOUR = "currentColor", "#14110d"
BLUE, ORANGE = "#4f9bc0", "#d9803f"
FAINT = 0.24

_FONT_SIZE, _SMALLEST = 12, 0.85
_DATE_WIDTH = 60


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    """How to read it."""
    description: str
    """What it shows, for a reader who cannot see it."""
    svg: str


class Canvas:
    def __init__(self) -> None:
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg")

    def box(self, x: float, y: float, width: float, height: float, fill: str, opacity: float = 1) -> None:
        self._add("rect", x=x, y=y, width=width, height=height, fill=fill, fill_opacity=opacity)

    def text(self, x: float, y: float, words: str, anchor: str = "start", fill: str = INK) -> None:
        self._add("text", x=x, y=y, text_anchor=anchor, fill=fill).text = printable(words)

    def key(self, x: float, y: float, entries: Sequence[tuple[str, str, float]]) -> None:
        """Each entry is its words, colour and opacity."""
        for words, fill, opacity in entries:
            self.box(x, y - 9, 9, 9, fill, opacity)
            self.text(x + 13, y, words)
            x += width_of(words) + 24

    def dates(self, left: float, y: float, days: Sequence[date]) -> None:
        """A rule from `left` to the edge, with the last day and as many earlier ones as fit."""
        step = (WIDTH - left) / len(days)
        self.box(left, y, WIDTH - left, 0.7, INK, 0.6)
        for place in range(len(days) - 1, -1, -math.ceil(_DATE_WIDTH / step)):
            words, centre = (
                f"{days[place].day} {wording.MONTHS[days[place].month - 1][:3]}",
                left + (place + 0.5) * step,
            )
            if place == len(days) - 1 or centre >= _DATE_WIDTH / 6:
                self.box(centre - 0.35, y, 0.7, 4, INK, 0.6)
                self.text(within(centre, words), y + 16, words, "middle")

    def account(self, y: float, handle: str) -> None:
        """A row's label. A long handle is set smaller before it is cut."""
        room = LABEL_WIDTH - 6
        words = shortened(f"@{handle}", room / _SMALLEST)
        size = _FONT_SIZE * min(1, room / width_of(words))
        self._add("text", x=room, y=y, text_anchor="end", fill=INK, font_size=size).text = words

    def chart(self, height: float, title: str, note: str, description: str) -> Chart:
        self._root.attrib |= {
            "viewBox": f"0 0 {WIDTH} {height:g}",
            "font-family": "Libertinus Serif, sans-serif",
            "font-size": str(_FONT_SIZE),
            "role": "img",
            "aria-label": printable(description),
        }
        return Chart(title, note, description, tostring(self._root, encoding="unicode"))

    def _add(self, tag: str, **attributes: float | str) -> Element:
        written = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 2):g}"
            for name, value in attributes.items()
        }
        return SubElement(self._root, tag, written)


def width_of(words: str) -> float:
    return _FONT_SIZE * ems_of(words)


def within(centre: float, words: str) -> float:
    """The nearest centre at which the words stay on the canvas."""
    half = width_of(words) / 2
    return min(max(centre, half), WIDTH - half)


def shortened(words: str, width: float) -> str:
    if width_of(words) <= width:
        return words
    words = words[: int(width)]
    while width_of(f"{words}…") > width:
        words = words[:-1]
    return f"{words.rstrip()}…"


def span_of(days: Sequence[date]) -> str:
    return (wording.days if days[0].year == days[-1].year else wording.period)(days[0], days[-1])
