"""What an edition remembers of its stories. Nothing here reads a post dated after its window."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from xbook.book.snapshot import History, QuietStory, Trend
from xbook.config.calendar import DAY, Window
from xbook.memory.nearness import posts_between
from xbook.memory.vectors import unpacked
from xbook.storage.database import Database

WEEK = 7

# For a single day, a story's posts may just have gone to a neighbouring theme.
_PAUSE_DAYS = 2
_LONGEST_PAUSE = timedelta(days=366)
_STILL_TOLD_POSTS = 2
# A change of volume is worth a word only where it is large both as a share and as a count.
_TREND_RATIO, _TREND_POSTS = 1.5, 3
_QUIET_AFTER_POSTS, _QUIET_AFTER_ACCOUNTS, _MOST_QUIET = 4, 3, 3


@dataclass(frozen=True)
class Present:
    """The edition that does the remembering."""

    edition: str
    window: Window
    handles: Mapping[int, str]
    """Of its accounts, by id."""
    fully_read: Collection[int]

    @property
    def day(self) -> date:
        return date.fromisoformat(self.edition)


def story_histories(db: Database, present: Present, today: Mapping[int, list[int]]) -> dict[int, History]:
    """`today` gives each theme's posts, as the ids of their accounts."""
    recorded = db.column(
        "SELECT edition::date FROM editions WHERE themed_posts IS NOT NULL AND edition >= %s AND edition < %s",
        [str(present.day - _LONGEST_PAUSE), present.edition],
    )
    earlier: dict[int, dict[date, Any]] = defaultdict(dict)
    for row in db.rows(
        "SELECT theme_id, edition::date AS day, count(*) AS posts, array_agg(DISTINCT account_id) AS accounts "
        "FROM post_themes WHERE theme_id = ANY(%s) AND edition < %s AND recorded_to IS NULL GROUP BY 1, 2",
        [list(today), present.edition],
    ):
        earlier[row.theme_id][row.day] = row
    followed_before = set(
        db.column(
            "SELECT account_id FROM analyses WHERE edition = ANY(%s) AND status IN ('ok', 'quiet')",
            [[str(day) for day in recorded if present.day - day <= WEEK * DAY]],
        )
    )
    week = posts_between(db, present.window.start - timedelta(days=WEEK), present.window.start)
    select = "SELECT theme_id, total FROM theme_days WHERE edition = %s AND theme_id = ANY(%s)"
    totals = dict(db.rows(select, [present.edition, list(today)]))
    histories = {}
    for theme_id, authors in today.items():
        near = week.near(unpacked(totals[theme_id]))
        newcomers = followed_before - {account for account, _ in near}
        history = _history(present, authors, earlier[theme_id], recorded, newcomers)
        silence = _said_to_be_silent(present, history)
        is_misdated = sum(time in silence for _, time in near) >= _STILL_TOLD_POSTS
        histories[theme_id] = History() if is_misdated else history
    return histories


def _said_to_be_silent(present: Present, history: History) -> Window:
    """When a story with this history had no posts: before it began, while it was away, or just before its run."""
    end = present.window.start - (history.days_running - 1) * DAY
    return Window(start=end - (WEEK if history.trend == "new" else history.days_away or 1) * DAY, end=end)


def _history(
    present: Present,
    authors: list[int],
    earlier: Mapping[date, Any],
    recorded: list[date],
    may_join: set[int],
) -> History:
    yesterday = present.day - DAY
    if yesterday not in recorded:
        return History()
    if not earlier:
        return History(trend="new")
    if yesterday not in earlier:
        away = (yesterday - max(earlier)).days
        # A day with no edition may have had posts, so it is not called a pause.
        unseen = any(yesterday - back * DAY not in recorded for back in range(away))
        return History() if unseen or away < _PAUSE_DAYS else History(trend="returning", days_away=away)
    running = 2
    while present.day - running * DAY in earlier:
        running += 1
    # Days from before the story began would make any story look as if it grew.
    days = [day for day in recorded if day >= max(min(earlier), present.day - WEEK * DAY)]
    usual = sum(earlier[day].posts for day in days if day in earlier) / len(days)
    before = {account for row in earlier.values() for account in row.accounts}
    joined = [account for account in dict.fromkeys(authors) if account in may_join and account not in before]
    return History(
        trend=_trend(len(authors), usual, earlier[yesterday].posts),
        days_running=running,
        is_busiest=len(authors) > max(row.posts for row in earlier.values()),
        usual_posts=round(usual, 2),
        usual_days=len(days),
        joined=tuple(present.handles[account] for account in joined),
    )


def _trend(posts: int, usual: float, yesterday: int) -> Trend:
    """A trend must show against both the week and the day before."""
    if posts >= max(usual * _TREND_RATIO, usual + _TREND_POSTS, yesterday + 1):
        return "growing"
    return "fading" if posts <= min(usual / _TREND_RATIO, usual - _TREND_POSTS, yesterday - 1) else "running"


def gone_quiet(db: Database, present: Present, active: Collection[int]) -> list[QuietStory]:
    """Yesterday's stories with no post today, where everyone who carried them was read again."""
    rows = db.rows(
        "SELECT theme_id, name, total, count(*) AS posts, array_agg(DISTINCT account_id) AS accounts "
        "FROM post_themes JOIN theme_days USING (edition, theme_id) "
        "WHERE edition = %s AND recorded_to IS NULL AND theme_id <> ALL(%s) AND name <> '' "
        "GROUP BY theme_id, name, total ORDER BY posts DESC, theme_id",
        [str(present.day - DAY), list(active)],
    )
    today = posts_between(db, present.window.start, present.window.end)
    return [
        QuietStory(theme_id=row.theme_id, name=row.name, posts_before=row.posts)
        for row in rows
        if row.posts >= _QUIET_AFTER_POSTS
        and len(row.accounts) >= _QUIET_AFTER_ACCOUNTS
        and all(account in present.fully_read for account in row.accounts)
        and len(today.near(unpacked(row.total))) < _STILL_TOLD_POSTS
    ][:_MOST_QUIET]
