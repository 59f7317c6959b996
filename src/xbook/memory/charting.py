"""Counts and positions, day by day, for a book's charts. Nothing here reads an edition after the last one named."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from xbook.book.charts import Attention, Charts, ClaimSeries, Course, StorySeries, Tally
from xbook.config.calendar import DAY, Window
from xbook.memory.facts import observations
from xbook.memory.stance.intervals import Interval, derive_intervals
from xbook.posts import Side
from xbook.storage.database import Database

DAILY_LOOK_BACK = 13 * DAY


def chart_data(
    db: Database,
    first: date,
    last: date,
    *,
    themes: Mapping[int, str],
    claim_ids: Sequence[str],
    handles: Mapping[int, str],
) -> Charts:
    """Over the daily editions from `first` to `last`, both included. `themes` and `handles` give names by id."""
    wanted = [first + step * DAY for step in range((last - first).days + 1)]
    select = "SELECT edition, window_end FROM editions WHERE edition = ANY(%s) AND themed_posts IS NOT NULL"
    ends = {date.fromisoformat(edition): end for edition, end in db.rows(select, [list(map(str, wanted))])}
    if not ends:
        return Charts()
    days = [day for day in wanted if min(ends) <= day <= max(ends)]
    closings = [ends[max(known for known in ends if known <= day)] for day in days]
    editions = list(map(str, ends))
    tallies = _tallies(db, editions, list(themes))
    return Charts(
        days=tuple(days),
        stories=tuple(
            StorySeries(
                theme_id=theme_id,
                name=name,
                tallies=tuple(tallies.get((theme_id, str(day)), Tally()) if day in ends else None for day in days),
            )
            for theme_id, name in themes.items()
        ),
        attention=_attention(db, editions, list(themes), handles),
        claims=claim_series(db, closings, claim_ids, handles),
    )


def calendar_closings(days: Sequence[date], timezone: str, window: Window) -> list[datetime]:
    """When each day of an anthology's chart ends. Those of a daily book's end with their editions."""
    return [min(datetime.combine(day + DAY, time(), ZoneInfo(timezone)), window.end) for day in days]


def display_names(db: Database, handles: Mapping[int, str], moment: datetime) -> dict[str, str]:
    """By handle, as last seen by `moment`, or else as first seen after it."""
    rows = db.rows(
        "SELECT DISTINCT ON (account_id) account_id, display_name FROM profile_observations "
        "WHERE account_id = ANY(%(ids)s) AND display_name <> '' "
        "ORDER BY account_id, observed_at > %(at)s, greatest(observed_at - %(at)s, %(at)s - observed_at)",
        {"ids": list(handles), "at": moment},
    )
    return dict(sorted((handles[account_id], name) for account_id, name in rows))


def _tallies(db: Database, editions: list[str], theme_ids: list[int]) -> dict[tuple[int, str], Tally]:
    rows = db.rows(
        "SELECT theme_id, edition, count(*) AS posts, count(*) FILTER (WHERE sentiment = 'positive') AS positive, "
        "count(*) FILTER (WHERE sentiment = 'negative') AS negative FROM post_themes JOIN posts USING (post_id) "
        "WHERE edition = ANY(%s) AND theme_id = ANY(%s) AND recorded_to IS NULL GROUP BY 1, 2",
        [editions, theme_ids],
    )
    return {(row.theme_id, row.edition): Tally.model_validate(row._asdict()) for row in rows}


def _attention(
    db: Database, editions: list[str], theme_ids: list[int], handles: Mapping[int, str]
) -> tuple[Attention, ...]:
    posts: dict[str, dict[int, int]] = defaultdict(dict)
    for account_id, theme_id, count in db.rows(
        "SELECT account_id, theme_id, count(*) FROM post_themes WHERE edition = ANY(%s) AND theme_id = ANY(%s) "
        "AND account_id = ANY(%s) AND recorded_to IS NULL GROUP BY 1, 2 ORDER BY 2",
        [editions, theme_ids, list(handles)],
    ):
        posts[handles[account_id]][theme_id] = count
    busiest = sorted(posts, key=lambda handle: (-sum(posts[handle].values()), handle.lower()))
    return tuple(Attention(handle=handle, posts=posts[handle]) for handle in busiest)


def claim_series(
    db: Database, closings: list[datetime], claim_ids: Sequence[str], handles: Mapping[int, str]
) -> tuple[ClaimSeries, ...]:
    rows = db.rows(
        "SELECT * FROM standing_observations WHERE claim_id = ANY(%s) AND account_id = ANY(%s) AND posted_at < %s",
        [list(claim_ids), list(handles), closings[-1]],
    )
    courses: dict[str, list[Course]] = defaultdict(list)
    for (account_id, claim_id), evidence in observations(rows).items():
        if intervals := derive_intervals(evidence):
            stances = tuple(_held_at(intervals, closing) for closing in closings)
            courses[claim_id].append(Course(handle=handles[account_id], stances=stances))
    texts = dict(db.rows("SELECT claim_id, text FROM claims WHERE claim_id = ANY(%s)", [list(claim_ids)]))
    return tuple(
        ClaimSeries(
            claim_id=claim_id,
            text=texts[claim_id],
            courses=tuple(sorted(courses[claim_id], key=lambda course: course.handle.lower())),
        )
        for claim_id in claim_ids
        if courses[claim_id]
    )


def _held_at(intervals: list[Interval], moment: datetime) -> Side | None:
    return next((interval.stance for interval in reversed(intervals) if interval.valid_from < moment), None)
