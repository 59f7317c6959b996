"""Removes the words of editions past `retention_days`. Observations, intervals and published books stay."""

import logging
import time
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta
from pathlib import PurePosixPath

from xbook import llm, resources
from xbook.book.wording import counted
from xbook.config.settings import Config
from xbook.memory.facts import MEMORY_LOCK
from xbook.memory.snapshots import edition_lock
from xbook.sources.fetching import checkpoints
from xbook.storage.artifacts import draft_folder, raw_key
from xbook.storage.database import Database, query
from xbook.storage.store import Store
from xbook.upkeep.newest import newest_edition

log = logging.getLogger(__name__)

_WORKING_TABLES = (
    "file_scans",
    "chapter_rounds",
    "chapter_drafts",
    "review_edits",
    "draft_history",
    "drafts",
    "snapshots",
)
# A plan that failed leaves what it read, and no edition.
_DUE = """
SELECT edition FROM (
    SELECT edition FROM editions WHERE NOT expired OR edition = ANY(%s)
    UNION SELECT edition FROM file_scans UNION SELECT edition FROM list_readings
) stored WHERE last_day(edition) <= %s ORDER BY 1
"""
_UNUSED_CLASSIFIERS = """
WITH used AS (SELECT edition, expired, value FROM editions, jsonb_each_text(plan -> 'classifiers'))
DELETE FROM classifiers
WHERE classifier_id IN (SELECT value FROM used WHERE edition = %s EXCEPT SELECT value FROM used WHERE NOT expired)
"""
_OLD_RUNS = """
DELETE FROM task_tries WHERE (dag_id, run_id) IN (
    SELECT dag_id, run_id FROM task_tries GROUP BY 1, 2 HAVING max(ended_at) < now() - %(kept)s);
DELETE FROM alerts WHERE sent_at < now() - %(kept)s
"""
# Well past the week in which a failure is told of, or it would be told of again.
_FEWEST_DAYS_OF_RUNS = 30


def apply_retention(store: Store, config: Config) -> None:
    """Each step finds its own work, so a second call finishes what a crash left."""
    db, runs_kept = store.db, timedelta(days=max(config.memory.retention_days, _FEWEST_DAYS_OF_RUNS))
    db.execute(_OLD_RUNS, {"kept": runs_kept})
    _remove_task_logs(runs_kept)
    newest = newest_edition(db)
    if newest is None:
        return
    last_to_go = newest - timedelta(days=config.memory.retention_days)
    raw_files = _raw_files(store)
    editions = db.column(_DUE, [list(raw_files), str(last_to_go)])
    for edition in editions:
        _expire(store, edition, raw_files[edition])
    emptied = _remove_text(db)
    log.info("Expired %s, and removed the text of %s.", counted(len(editions), "edition"), counted(emptied, "post"))


def _raw_files(store: Store) -> defaultdict[str, list[str]]:
    """By edition. Listing them also finds those of accounts that a later plan dropped."""
    files = defaultdict(list)
    for key in store.artifacts.keys("raw_data"):
        path = PurePosixPath(key)
        if key == raw_key(path.parent.name, path.stem):
            files[path.stem].append(key)
    return files


def _expire(store: Store, edition: str, raw_files: list[str]) -> None:
    """The files go before the commit, so an edition that is marked has none left."""
    db = store.db
    with db.transaction(lock=edition_lock(edition)):
        db.execute(
            "UPDATE editions SET expired = true, snapshot_id = NULL, updated_at = now() WHERE edition = %s", [edition]
        )
        for table in _WORKING_TABLES:
            db.execute(f"DELETE FROM {table} WHERE edition = %s", [edition])
        db.execute(_UNUSED_CLASSIFIERS, [edition])
        checkpoints.expire(db, [edition])
        llm.expire(store, [edition])
        for key in (draft_folder(edition), *raw_files):
            store.artifacts.delete(key)


def _remove_text(db: Database) -> int:
    """Under the memory lock, no new stance or snapshot can cite a post meanwhile."""
    with db.transaction(lock=MEMORY_LOCK):
        emptied = db.execute(query("remove_expired_text"))
        if emptied:
            db.execute("DELETE FROM vectors WHERE NOT EXISTS (SELECT FROM posts WHERE subject_hash = text_hash)")
    return emptied


def _remove_task_logs(kept: timedelta) -> None:
    """Only those of `xbook up`, whose folder is known by its key. A team's Airflow looks after its own."""
    folder, oldest = resources.home() / "airflow", time.time() - kept.total_seconds()
    if not (folder / "jwt.key").exists():
        return
    old = [path for path in (folder / "logs").rglob("*") if path.lstat().st_mtime < oldest]
    for path in sorted(old, reverse=True):
        with suppress(OSError):  # A folder that still holds a log stays.
            path.rmdir() if path.is_dir() else path.unlink()
