"""Positions on a claim, day by day."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby

from xbook.book.charts import ClaimSeries, Course
from xbook.book.wording import counted, day_and_month
from xbook.render.charts.canvas import (
    BLUE,
    FEWEST_DAYS,
    INK,
    LABEL_WIDTH,
    ON_COLOUR,
    ORANGE,
    WIDTH,
    Canvas,
    Chart,
    span_of,
    width_of,
)

_MOST_ACCOUNTS = 12
_ROW = 19
_COLOURS = {"for": BLUE, "against": ORANGE}


def claim_chart(claim: ClaimSeries, days: Sequence[date], *, by_day: bool = False) -> Chart | None:
    """Only for a claim that has had two sides, and on which something happened after the first day."""
    sides = {stance for course in claim.courses for stance in course.stances if stance}
    if len(days) < FEWEST_DAYS or len(sides) < 2 or all(len(set(course.stances)) == 1 for course in claim.courses):
        return None
    canvas, step, top = Canvas(), (WIDTH - LABEL_WIDTH) / len(days), 0
    shown = _shown(claim.courses)
    for course in shown:
        canvas.account(top + 12, course.handle)
        left = float(LABEL_WIDTH)
        for stance, run in groupby(course.stances):
            width = len(list(run)) * step
            if stance is None:
                canvas.box(left, top + 7.6, width, 0.7, INK, 0.3)
            else:
                canvas.box(left, top, width, _ROW - 3, _COLOURS[stance])
                if width_of(stance) + 8 <= width:
                    canvas.text(left + 5, top + 12, stance, fill=ON_COLOUR)
            left += width
        top += _ROW
    canvas.dates(LABEL_WIDTH, top + 1, days)
    canvas.key(LABEL_WIDTH, top + 38, [("For", BLUE, 1), ("Against", ORANGE, 1)])
    unit = "day" if by_day else "edition"
    note = f"Each account’s side as each {unit} closed, {span_of(days)}, as read from its posts."
    if len(shown) < len(claim.courses):
        note += f" These are {len(shown)} of {len(claim.courses):,} accounts, with those that moved first."
    return canvas.chart(top + 43, f"Positions on ‘{claim.text}’", note, _described(claim, shown, days, unit))


def _shown(courses: Sequence[Course]) -> list[Course]:
    """Those that moved, then each side in its share, the longest-standing first."""
    ordered = sorted(courses, key=lambda course: course.stances.count(None))
    steady = [course for course in ordered if not course.has_moved]
    sides = [[course for course in steady if course.stances[-1] == side] for side in _COLOURS]
    depth = {course.handle: place / len(side) for side in sides for place, course in enumerate(side)}
    kept = sorted(ordered, key=lambda course: depth.get(course.handle, -1))[:_MOST_ACCOUNTS]
    return sorted(kept, key=lambda course: (not course.has_moved, course.stances[-1] != "for"))


def _described(claim: ClaimSeries, shown: Sequence[Course], days: Sequence[date], unit: str) -> str:
    def standing(place: int) -> str:
        held = [course.stances[place] for course in claim.courses]
        sides = f"{counted(held.count('for'), 'account')} for it and {held.count('against'):,} against"
        return f"The {unit} of {day_and_month(days[place])} closed with {sides if any(held) else 'no side taken'}."

    moves = [
        f"@{course.handle} turned {after} it by {day_and_month(day)}."
        for course in shown
        for before, after, day in zip(course.stances, course.stances[1:], days[1:], strict=False)
        if before and after != before
    ]
    return " ".join([standing(0), standing(-1), *(moves or ["No account changed sides."])])
