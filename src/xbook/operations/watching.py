"""Finds what someone should be told of. It reads what is stored, so it needs no run to have started or ended.

An alert leaves the team's systems, where `forget` cannot follow. So none quotes a post or a draft.
"""

from collections import Counter
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from xbook.book.edition import Book
from xbook.config.calendar import DAY, local_date, publish_moment
from xbook.config.settings import Schedule
from xbook.memory.drafts import has_draft, lost_drafts, standing
from xbook.operations.alerts import Matter
from xbook.review.queue import held_editions
from xbook.storage.database import Database, query
from xbook.storage.store import Store

GRACE = timedelta(minutes=10)

_NEAR = 0.8
_EMPTY_EDITIONS = 4  # Longer than a long weekend.
_RECENT = timedelta(days=7)


def matters(store: Store, schedule: Schedule, now: datetime) -> list[Matter]:
    db = store.db
    return [*late(store, schedule, now), *failures(db, now), *reviews(store), *staleness(db), *budgets(db, now)]


def failures(db: Database, now: datetime) -> list[Matter]:
    """Tasks that failed for good, and have not been tried since."""
    rows = db.rows(
        "SELECT try_id, dag_id, run_id, task_id, edition FROM task_tries failed "
        "WHERE outcome = 'failed' AND ended_at > %s AND NOT EXISTS (SELECT FROM task_tries "
        "WHERE (dag_id, run_id, task_id, map_index) = (failed.dag_id, failed.run_id, failed.task_id, failed.map_index) "
        "AND try_number > failed.try_number) ORDER BY ended_at DESC",
        [now - _RECENT],
    )
    instances = Counter(row[1:] for row in rows)
    found = []
    for row in rows:
        times = f" {count:,} times" if (count := instances[row[1:]]) > 1 else ""
        edition = f" (edition {row.edition})" if row.edition else ""
        line = f"{row.task_id} failed{times} in run {row.run_id} of {row.dag_id}{edition}."
        found.append(Matter("failed", row.try_id, line))
    return found


def reviews(store: Store) -> list[Matter]:
    lost = [Matter("review", f"{edition} lost", line) for edition, line in lost_drafts(store.db).items()]
    return lost + [_waiting(store.db, draft.book) for draft in held_editions(store)]


def _waiting(db: Database, book: Book) -> Matter:
    """A wait lasts until a verdict, so a reviewer who changes a draft is not told again that it waits."""
    verdicts = db.value("SELECT count(*) FROM verdicts WHERE edition = %s", [book.edition])
    subject = f"{book.edition} revision {book.revision.number} wait {verdicts + 1}"
    what = "Edition" if book.revision.number == 1 else "A revision of edition"
    return Matter("review", subject, f"{what} {book.edition} waits for review.")


def staleness(db: Database) -> list[Matter]:
    editions = db.rows(
        "SELECT edition, bool_or(post_ids <> '{}') AS has_posts FROM analyses GROUP BY 1 ORDER BY 1 DESC LIMIT %s",
        [_EMPTY_EDITIONS],
    )
    if len(editions) < _EMPTY_EDITIONS or any(row.has_posts for row in editions):
        return []
    last = db.value("SELECT max(edition) FROM analyses WHERE post_ids <> '{}'")
    since = f"since edition {last}" if last else "in any edition"
    return [Matter("stale", since, f"No account has a post {since}. Check that the source is still being updated.")]


def budgets(db: Database, now: datetime) -> list[Matter]:
    return [
        Matter(
            "budget",
            f"{row.edition} {row.setting} {row.ceiling}",
            f"Edition {row.edition} has used {row.spent:,} {row.unit}, and {row.setting} is {row.ceiling:,}.",
        )
        for row in db.rows(query("budgets_spent"), {"since": now - _RECENT})
        if row.ceiling and row.spent + row.next_needs >= _NEAR * row.ceiling
    ]


def late(store: Store, schedule: Schedule, now: datetime) -> list[Matter]:
    """Only the newest edition that is due, so a backfill of older ones is never late."""
    day = local_date(now, schedule)
    while publish_moment(day, schedule) + GRACE > now:
        day -= DAY
    edition = day.isoformat()
    if store.db.value("SELECT 1 FROM revisions WHERE edition = %s AND is_current", [edition]):
        return []
    due = publish_moment(day, schedule).astimezone(ZoneInfo(schedule.timezone))
    line = f"Edition {edition} was due at {due:%H:%M %Z}, and is not published. {_why_not(store, edition)}"
    return [Matter("late", edition, line)]


def _why_not(store: Store, edition: str) -> str:
    db = store.db
    if not db.value("SELECT 1 FROM editions WHERE edition = %s", [edition]):
        return "No run has planned it: the daily DAG is paused, has not started, or failed in plan."
    state = standing(store, edition).state if has_draft(db, edition) else None
    if state in ("held", "rejected"):
        return "It waits for review." if state == "held" else "A reviewer rejected it."
    of_edition = "FROM xbook.task_statistics WHERE edition = %s AND outcome = %s ORDER BY ended_at DESC"
    if failed := db.value(f"SELECT task_id {of_edition}", [edition, "failed"]):
        return f"The task {failed} failed."
    if "synthesize" in db.column(f"SELECT task_id {of_edition}", [edition, "skipped"]):
        return "Its day had no posts."
    return "Its run is still under way, or has stopped."
