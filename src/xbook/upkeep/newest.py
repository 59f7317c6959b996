"""Upkeep counts from the newest edition, never from the clock."""

from datetime import date

from xbook.storage.database import Database


def newest_edition(db: Database) -> date | None:
    """Only one with posts counts, so that a run for a mistyped year cannot expire everything."""
    edition = db.value("SELECT max(edition) FROM editions WHERE snapshot_id IS NOT NULL AND is_daily(edition)")
    return date.fromisoformat(edition) if edition else None
