"""Asks X and Bluesky whether cited posts are still public, and forgets those that are not."""

import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time

from xbook.book.wording import counted
from xbook.config.settings import Config
from xbook.errors import XbookError
from xbook.memory.tombstones import bury_posts
from xbook.sources.fetching.failures import LimitReached
from xbook.sources.fetching.pace import Clock, Pace
from xbook.sources.presence import Answers, ask_bluesky, ask_x
from xbook.storage.database import Database, query
from xbook.storage.store import Store
from xbook.upkeep.forgetting import finish_forgetting, is_unfinished

log = logging.getLogger(__name__)


def recheck(store: Store, config: Config, clock: Clock | None = None) -> None:
    """Also finishes any forgetting that was cut short. A network's failure is raised after that."""
    db, pace = store.db, Pace(clock or Clock())
    due = _due(db, config.source.recheck_posts_per_day, pace.clock.now())
    on_bluesky = [post_id for post_id in due if post_id.startswith("at://")]
    on_x = [post_id for post_id in due if not post_id.startswith("at://")]
    asking = [ask_x(store, config.source.x, on_x, pace), ask_bluesky(db, on_bluesky, pace)]
    failures = [failure for answers in asking if (failure := _record(db, answers, pace.clock))]
    if is_unfinished(db):
        outcome = finish_forgetting(store, config)
        log.info("Forgetting rewrote %s.", counted(len(outcome.rewritten), "revision"))
        for edition in outcome.undrafted:
            log.warning("Edition %s lost its draft, which drew on a forgotten post. Run it again.", edition)
    if failures:
        raise failures[0]


def _due(db: Database, budget: int, now: datetime) -> Sequence[str]:
    """The budget is for a UTC day, as X's bill is, so a retry does not spend it again."""
    today = datetime.combine(now.astimezone(UTC), time(), UTC)
    left = budget - db.value("SELECT count(*) FROM post_checks WHERE checked_at >= %s", [today])
    return db.column(query("posts_to_recheck"), {"today": today, "most": left}) if left > 0 else []


def _record(db: Database, batches: Iterator[Answers], clock: Clock) -> XbookError | None:
    """Each batch is committed as it comes, since it is paid for."""
    try:
        for answers in batches:
            with db.transaction():
                db.execute_many(
                    "INSERT INTO post_checks VALUES %s "
                    "ON CONFLICT (post_id) DO UPDATE SET checked_at = excluded.checked_at",
                    [(post_id, clock.now()) for post_id in answers],
                )
                for reason in ("deleted", "protected"):
                    bury_posts(db, [post_id for post_id, answer in answers.items() if answer == reason], reason)
            log.info("Rechecked %s: %d gone.", counted(len(answers), "post"), sum(map(bool, answers.values())))
    except LimitReached as limit:
        log.warning("The recheck stops for today. %s", limit)
    except XbookError as failure:
        return failure
    return None
