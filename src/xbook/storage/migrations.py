"""Applies include/sql/migrations/NNN_name.sql, each once and in order."""

from collections.abc import Collection
from pathlib import Path

import psycopg2.errors

from xbook.errors import XbookError
from xbook.resources import bundled
from xbook.storage.database import Database


def migrate(db: Database, only: Collection[str] | None = None) -> list[str]:
    """Returns the names applied. All of them commit together, or none."""
    if not _pending(db):
        return []
    try:
        with db.transaction(lock="migrations"):
            db.execute(
                "CREATE SCHEMA IF NOT EXISTS xbook_store; CREATE TABLE IF NOT EXISTS xbook_store.migrations "
                "(name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
            )
            pending = [file for file in _pending(db) if only is None or file.stem in only]
            for file in pending:
                db.execute(file.read_text(encoding="utf-8"))
                db.execute("INSERT INTO xbook_store.migrations (name) VALUES (%s)", [file.stem])
    except psycopg2.errors.InsufficientPrivilege as error:
        raise XbookError(f"Cannot migrate the database: {error.diag.message_primary}. Connect as its owner.") from None
    return [file.stem for file in pending]


def require_current_schema(db: Database) -> None:
    if _pending(db):
        raise XbookError("The database's schema is missing or older than this xbook. Run `xbook migrate`.")


def known_migrations() -> dict[str, Path]:
    return {file.stem: file for file in sorted((bundled("include") / "sql" / "migrations").glob("*.sql"))}


def applied_migrations(db: Database) -> list[str]:
    if not db.value("SELECT 1 FROM pg_tables WHERE schemaname = 'xbook_store' AND tablename = 'migrations'"):
        return []
    try:
        return sorted(db.column("SELECT name FROM xbook_store.migrations"))
    except psycopg2.errors.InsufficientPrivilege:
        raise XbookError("This role may not read xbook's tables. Connect as the role that migrated them.") from None


def _pending(db: Database) -> list[Path]:
    known, applied = known_migrations(), set(applied_migrations(db))
    if unknown := applied - known.keys():
        raise XbookError(f"A newer xbook migrated this database ({max(unknown)}). Upgrade xbook.")
    pending = [name for name in known if name not in applied]
    if pending and applied and pending[0] < max(applied):
        # A migration is written for the schema just before it, so it cannot be made up later.
        raise XbookError(f"The database records {max(applied)} but not the earlier {pending[0]}. Restore a backup.")
    return [known[name] for name in pending]
