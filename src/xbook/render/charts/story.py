"""A story's volume and sentiment, day by day."""

from collections.abc import Sequence
from datetime import date

from xbook.book.charts import StorySeries, Tally
from xbook.book.wording import counted, day_and_month
from xbook.render.charts.canvas import (
    BLUE,
    FAINT,
    FEWEST_DAYS,
    INK,
    ORANGE,
    WIDTH,
    Canvas,
    Chart,
    span_of,
    width_of,
    within,
)

_FEWEST_POSTS = 10
_BASE, _TALLEST, _WIDEST = 78, 62, 34
_KEY = (("Negative", ORANGE, 1), ("Neutral or reposted", INK, FAINT), ("Positive", BLUE, 1))


def story_chart(story: StorySeries, days: Sequence[date], *, by_day: bool = False) -> Chart | None:
    """A bar is an edition, or with `by_day` a calendar day."""
    read = {day: tally for day, tally in zip(days, story.tallies, strict=True) if tally}
    volumes = [tally.posts for tally in read.values() if tally.posts]
    if len(volumes) < FEWEST_DAYS or sum(volumes) < _FEWEST_POSTS:
        return None
    canvas, step, most = Canvas(), WIDTH / len(days), max(volumes)
    busiest = max(read, key=lambda day: read[day].posts)
    has_room = width_of(str(most)) + 3 <= step
    for place, day in enumerate(days):
        centre = (place + 0.5) * step
        if day not in read:
            canvas.text(centre, _BASE - 4, "×" if has_room else "·", "middle")
            continue
        top = _bar(canvas, centre, min(0.72 * step, _WIDEST), read[day], _TALLEST / most)
        if read[day].posts and (has_room or day == busiest):
            count = str(read[day].posts)
            canvas.text(within(centre, count), top - 4, count, "middle")
    canvas.dates(0, _BASE, days)
    canvas.key(0, _BASE + 37, _KEY)
    note = "Tone is estimated."
    if len(read) < len(days):
        note += f" A {'cross' if has_room else 'dot'} marks a day with no edition."
    if by_day:
        note += " A day at either end, or beside a missing edition, may be counted only in part."
    title = f"{story.name}: posts {'on each day' if by_day else 'in each edition'}"
    return canvas.chart(_BASE + 42, title, note, _described(read, busiest, by_day))


def _bar(canvas: Canvas, centre: float, width: float, tally: Tally, scale: float) -> float:
    """Returns its top."""
    top = float(_BASE)
    counts = (tally.negative, tally.posts - tally.negative - tally.positive, tally.positive)
    for count, (_, fill, opacity) in zip(counts, _KEY, strict=True):
        if count:
            top -= count * scale
            canvas.box(centre - width / 2, top, width, count * scale, fill, opacity)
    return top


def _described(read: dict[date, Tally], busiest: date, by_day: bool) -> str:
    tallies, last = read.values(), max(read)
    total, active = sum(tally.posts for tally in tallies), sum(tally.posts > 0 for tally in tallies)
    when = f"all {active}" if active == len(read) else f"{active} of {len(read)}"
    when = f"on {when} days" if by_day else f"in {when} editions"
    latest = "" if busiest == last else f"; {day_and_month(last)} had {read[last].posts or 'none'}"
    return (
        f"{counted(total, 'post')} {when} of {span_of(list(read))}. "
        f"The most was {read[busiest].posts:,}, on {day_and_month(busiest)}{latest}. "
        f"By their wording, {sum(tally.positive for tally in tallies):,} read as positive "
        f"and {sum(tally.negative for tally in tallies):,} as negative."
    )
