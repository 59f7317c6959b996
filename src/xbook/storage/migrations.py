"""Applies include/sql/migrations/NNN_name.sql, each once and in order."""

from pathlib import Path

import psycopg2.errors

from xbook.errors import XbookError
from xbook.resources import bundled
from xbook.storage.database import Database


def migrate(db: Database) -> list[str]:
    """Returns the names applied. All of them commit together, or none."""
    if not _pending(db):
        return []
    try:
        with db.transaction(lock="migrations"):
            db.execute(
                "CREATE SCHEMA IF NOT EXISTS xbook_store; CREATE TABLE IF NOT EXISTS xbook_store.migrations "
                "(name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
            )
            pending = _pending(db)
            for file in pending:
                db.execute(file.read_text(encoding="utf-8"))
                db.execute("INSERT INTO xbook_store.migrations (name) VALUES (%s)", [file.stem])
    except psycopg2.errors.InsufficientPrivilege as error:
        raise XbookError(f"Cannot migrate the database: {error.diag.message_primary}. Connect as its owner.") from None
    return [file.stem for file in pending]


def require_current_schema(db: Database) -> None:
    if _pending(db):
        raise XbookError("The database's schema is missing or older than this xbook. Run `xbook migrate`.")


def _pending(db: Database) -> list[Path]:
    files = sorted((bundled("include") / "sql" / "migrations").glob("*.sql"))
    exists = db.value("SELECT 1 FROM pg_tables WHERE schemaname = 'xbook_store' AND tablename = 'migrations'")
    applied = set(db.column("SELECT name FROM xbook_store.migrations")) if exists else set()
    if unknown := applied - {file.stem for file in files}:
        raise XbookError(f"A newer xbook migrated this database ({max(unknown)}). Upgrade xbook.")
    return [file for file in files if file.stem not in applied]
