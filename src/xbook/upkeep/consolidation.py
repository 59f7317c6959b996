"""Merges duplicate themes and claims, at `consolidation_frequency`."""

import logging
from datetime import date

from xbook.book.wording import counted
from xbook.config.settings import Config
from xbook.memory.facts import MEMORY_LOCK
from xbook.memory.linking import find_duplicates
from xbook.memory.themes import known_themes
from xbook.storage.database import Database
from xbook.storage.store import Store
from xbook.storage.writes import upsert
from xbook.upkeep.duplicate_claims import find_duplicate_claims
from xbook.upkeep.merging import merge_claims, merge_themes, restore_configured_claims
from xbook.upkeep.newest import newest_edition

log = logging.getLogger(__name__)

_DAYS_BETWEEN = {"daily": 1, "weekly": 7, "monthly": 30}
_LAST_DONE = "consolidated_edition"


def consolidate(store: Store, config: Config) -> None:
    db = store.db
    with db.transaction(lock=MEMORY_LOCK):
        restore_configured_claims(db)
    newest = newest_edition(db)
    if newest is None or not _is_due(db, config, newest):
        log.info("Consolidation is not due.")
        return
    # This may call the embedding model, which must not happen under the lock.
    claims = find_duplicate_claims(db, config.embedding.model)
    with db.transaction(lock=MEMORY_LOCK):
        if not _is_due(db, config, newest):
            return  # Another run did it meanwhile.
        themes = dict(find_duplicates(known_themes(db)))
        merge_themes(db, themes)
        merge_claims(db, claims)
        upsert(db, "settings", ["name"], [{"name": _LAST_DONE, "value": str(newest)}])
    log.info("Merged %s and %s.", counted(len(themes), "duplicate theme"), counted(len(claims), "duplicate claim"))


def _is_due(db: Database, config: Config, newest: date) -> bool:
    last = db.value("SELECT value FROM settings WHERE name = %s", [_LAST_DONE])
    days = _DAYS_BETWEEN[config.memory.consolidation_frequency]
    return last is None or (newest - date.fromisoformat(last)).days >= days
