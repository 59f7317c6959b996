"""Who talks about what: a grid of accounts and stories."""

from collections.abc import Sequence
from datetime import date

from xbook.book.charts import Attention, StorySeries
from xbook.book.wording import counted, series
from xbook.render.charts.canvas import (
    BLUE,
    FEWEST_DAYS,
    INK,
    LABEL_WIDTH,
    LINE,
    WIDTH,
    Canvas,
    Chart,
    shortened,
    span_of,
    width_of,
)

_FEWEST_STORIES, _MOST_STORIES = 2, 8
_FEWEST_ACCOUNTS, _MOST_ACCOUNTS = 3, 12
_MOST_NAMED = 3
_ROW = 19


def attention_chart(
    stories: Sequence[StorySeries], attention: Sequence[Attention], days: Sequence[date]
) -> Chart | None:
    stories = [story for story in stories if any(story.theme_id in entry.posts for entry in attention)][:_MOST_STORIES]
    rows = {entry.handle: [entry.posts.get(story.theme_id, 0) for story in stories] for entry in attention}
    ranked = sorted((handle for handle in rows if any(rows[handle])), key=lambda handle: -sum(rows[handle]))
    if len(days) < FEWEST_DAYS or len(stories) < _FEWEST_STORIES or len(ranked) < _FEWEST_ACCOUNTS:
        return None
    canvas, step = Canvas(), (WIDTH - LABEL_WIDTH) / len(stories)
    top = _column_names(canvas, [story.name for story in stories], step)
    most = max(map(max, rows.values()))
    for handle in ranked[:_MOST_ACCOUNTS]:
        canvas.account(top + 13, handle)
        for place, count in enumerate(rows[handle]):
            left = LABEL_WIDTH + place * step
            shade = (BLUE, 0.12 + 0.58 * count / most) if count else (INK, 0.04)
            canvas.box(left + 0.75, top, step - 1.5, _ROW - 1.5, *shade)
            if count:
                canvas.text(left + step / 2, top + 13, str(count), "middle")
        top += _ROW
    note = "Posts on each story, reposts included."
    if len(ranked) > _MOST_ACCOUNTS:
        note += f" These are the {_MOST_ACCOUNTS} busiest of {len(ranked):,} accounts."
    sentences = (_described(story, attention) for story in stories)
    return canvas.chart(top, f"Who talks about what, {span_of(days)}", note, " ".join(sentences))


def _column_names(canvas: Canvas, names: Sequence[str], step: float) -> float:
    """As a staircase, so that each is level and has a line down to its column. Returns where the grid starts."""
    centres = [LABEL_WIDTH + (place + 0.5) * step for place in range(len(names))]
    wrapped = [_wrapped(name, centre - 6) for name, centre in zip(names, centres, strict=True)]
    bottom, y = sum(len(lines) * LINE + 3 for lines in wrapped) + 5, 0
    for lines, centre in reversed(list(zip(wrapped, centres, strict=True))):
        canvas.box(centre - 0.35, y + 3, 0.7, bottom - y - 4, INK, 0.45)
        for line in lines:
            y += LINE
            canvas.text(centre - 5, y - 2, line, "end")
        y += 3
    return bottom


def _wrapped(name: str, width: float) -> list[str]:
    """On two lines at most."""
    words = name.split()
    fit = next((count for count in range(len(words)) if width_of(" ".join(words[: count + 1])) > width), 0)
    return [shortened(" ".join(line), width) for line in (words[:fit], words[fit:]) if line]


def _described(story: StorySeries, attention: Sequence[Attention]) -> str:
    counts = {entry.handle: entry.posts[story.theme_id] for entry in attention if story.theme_id in entry.posts}
    leading = sorted(counts, key=lambda handle: -counts[handle])[:_MOST_NAMED]
    named = series([f"@{handle} ({counts[handle]:,})" for handle in leading])
    whose = f"{counted(len(counts), 'account')}, led by {named}" if len(counts) > len(leading) else named
    return f"{story.name}: {counted(sum(counts.values()), 'post')} from {whose}."
