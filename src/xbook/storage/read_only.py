"""Runs one query of a user's, which cannot change anything."""

from collections.abc import Generator, Sequence

import psycopg2
from psycopg2.extensions import cursor as Cursor
from psycopg2.extensions import new_type, register_type

from xbook.errors import InputError
from xbook.storage.database import Database

_ROWS_A_FETCH = 2000

# A cursor takes exactly one statement, so the query cannot end the read-only transaction and go on.
_OPEN = """
BEGIN READ ONLY;
SET LOCAL search_path = xbook, public;
SET LOCAL xbook.query = %s;
DO $$ DECLARE result refcursor := 'result';
BEGIN OPEN result NO SCROLL FOR EXECUTE current_setting('xbook.query'); END $$
"""


def read_only_rows(db: Database, query: str) -> Generator[Sequence[str | None]]:
    """The header, then each row, with values as Postgres writes them."""
    with db.connection.cursor() as cursor:
        try:
            cursor.execute(_OPEN, [query])
            cursor.execute("FETCH FORWARD 0 FROM result")
            columns = cursor.description or ()
            _keep_as_text(cursor, [column.type_code for column in columns])
            rows = _fetch(cursor)
            yield [column.name for column in columns]
            while rows:
                yield from rows
                rows = _fetch(cursor)
        except psycopg2.DatabaseError as error:
            if db.connection.closed:
                raise
            raise InputError(_explained(error)) from None
        finally:
            if not db.connection.closed:
                cursor.execute("ROLLBACK")


def _keep_as_text(cursor: Cursor, types: list[int]) -> None:
    if types:
        register_type(new_type(tuple(types), "TEXT", lambda value, _: value), cursor)


def _fetch(cursor: Cursor) -> list[tuple[str | None, ...]]:
    cursor.execute(f"FETCH FORWARD {_ROWS_A_FETCH} FROM result")
    return cursor.fetchall()


def _explained(error: psycopg2.DatabaseError) -> str:
    # Not one query; a write; a write to a view, for which Postgres would advise a trigger.
    if error.pgcode in ("42P11", "25006", "55000"):
        return "xbook sql is read-only, and takes one query at a time. Give it a single SELECT."
    hint = error.diag.message_hint or "The views and their columns are in docs/sql.md."
    return f"The query failed: {error.diag.message_primary}. {hint}"
