"""Removes posts and accounts from all that xbook holds. docs/terms.md says what it reaches."""

from collections.abc import Sequence
from dataclasses import dataclass

from xbook.config.settings import Config
from xbook.errors import InputError
from xbook.memory.facts import MEMORY_LOCK
from xbook.memory.search import catch_up
from xbook.memory.search.backends import current_build, place_of
from xbook.memory.snapshots import edition_lock
from xbook.storage.database import Database
from xbook.storage.store import Store
from xbook.upkeep.forgetting import books, facts, inputs, records, themes, working
from xbook.upkeep.forgetting.removal import Removal, find_removal
from xbook.upkeep.forgetting.targets import Target, bury, parse_target

__all__ = ["Outcome", "Target", "finish_forgetting", "forget", "is_unfinished", "parse_target"]


@dataclass(frozen=True)
class Outcome:
    removed: dict[str, int]
    """Counts, by the noun for what was counted."""
    rewritten: list[str]
    """The folder of each revision."""
    undrafted: list[str]
    """The editions that lost a draft which was not yet published."""


def forget(store: Store, config: Config, targets: Sequence[Target]) -> Outcome:
    """The tombstones are committed first, so whatever happens next, nothing new comes in."""
    _require_the_indexed_place(store.db, config)
    with store.db.transaction():
        for target in targets:
            bury(store.db, target)
    return finish_forgetting(store, config)


def is_unfinished(db: Database) -> bool:
    return bool(
        db.value("SELECT 1 FROM forgotten_posts WHERE pending UNION ALL SELECT 1 FROM forgotten_marks WHERE pending")
    )


def finish_forgetting(store: Store, config: Config) -> Outcome:
    """Removes all that any tombstone names.

    Files go before the commit. Until then the store still has the words to know them by, so a second call
    finishes what a crash left. Raw files are many, and the tombstones alone clean them, so editions do not wait for
    those.
    """
    db = store.db
    _require_the_indexed_place(db, config)
    with db.transaction(lock=MEMORY_LOCK):
        _lock_out_writers(db)
        removal = find_removal(db)
        outcome = _remove(store, removal)
    if raw_files := inputs.clean_raw_files(store, removal.tombstones):
        outcome.removed["raw file"] = raw_files
    if current_build(db):
        catch_up(store, config)
    db.execute(
        "UPDATE forgotten_posts SET pending = false, updated_at = now() WHERE pending AND post_id = ANY(%s);"
        "UPDATE forgotten_marks SET pending = false WHERE pending AND mark = ANY(%s)",
        [list(removal.tombstones.post_ids), list(removal.tombstones.marks)],
    )
    return outcome


def _remove(store: Store, removal: Removal) -> Outcome:
    db = store.db
    theme_days, unpublished = themes.days_touched(db, removal), working.unpublished_editions(db)
    removed = facts.remove_facts(db, removal)
    removed["theme name"] = themes.mend_themes(db, removal, theme_days)
    facts.mend_analyses(db, removal)
    rewritten = books.rewrite_books(store, removal)
    undrafted = working.drop_working_rows(store, removal, unpublished)
    working.clean_notes(db, removal)
    inputs.clean_fetches(db, removal.tombstones)
    inputs.clean_plans(db, removal.tombstones)
    removed["transcript"] = records.remove_model_records(store, removal)
    removed["log"] = records.clean_logs(removal)
    db.execute("DELETE FROM vectors WHERE NOT EXISTS (SELECT FROM posts WHERE subject_hash = text_hash)")
    return Outcome({noun: count for noun, count in removed.items() if count}, rewritten, undrafted)


def _lock_out_writers(db: Database) -> None:
    accounts = [f"account {key}" for key in db.column("SELECT account_id FROM accounts ORDER BY 1")]
    for lock in [*accounts, *map(edition_lock, db.column("SELECT edition FROM editions ORDER BY 1"))]:
        with db.transaction(lock=lock):
            pass


def _require_the_indexed_place(db: Database, config: Config) -> None:
    """With another config, a new index would be built and the real one would keep the words."""
    build = current_build(db)
    if build and build.place != place_of(config):
        raise InputError(
            f"The search index is in {build.place}, and this config names {place_of(config)}. "
            "Name the book's own config with --config, or run `xbook reindex` first."
        )
