"""Copies the private tables to files and back.

pg_dump would need a program as new as the server, and a superuser to restore pgvector. COPY needs neither,
and its text loads into an older Postgres too.
"""

import gzip
from graphlib import TopologicalSorter
from pathlib import Path

from psycopg2.sql import SQL, Composed, Identifier

from xbook.storage.database import Database

Columns = dict[str, list[str]]

# The search index is left out: it is rebuilt from the posts, for whichever search the new server has.
_TABLES = r"""
SELECT relname, array_agg(attname::text ORDER BY attnum) FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE relnamespace = 'xbook_store'::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
    AND attgenerated = '' AND relname <> 'migrations' AND relname NOT LIKE 'search\_%'
GROUP BY relname ORDER BY relname
"""
_SEQUENCES = r"""
SELECT sequencename, last_value FROM pg_sequences
WHERE schemaname = 'xbook_store' AND last_value IS NOT NULL AND sequencename NOT LIKE 'search\_%'
"""
_REFERENCES = """
SELECT conrelid::regclass::text, confrelid::regclass::text FROM pg_constraint
WHERE contype = 'f' AND conrelid <> confrelid AND connamespace = 'xbook_store'::regnamespace
"""


def stored_tables(db: Database) -> Columns:
    return dict(db.rows(_TABLES))


def dump_tables(db: Database, folder: Path) -> Columns:
    folder.mkdir()
    tables = stored_tables(db)
    for table, columns in tables.items():
        with gzip.open(folder / f"{table}.gz", "wb", compresslevel=3) as file, db.connection.cursor() as cursor:
            cursor.copy_expert(_copy(table, columns, "TO STDOUT"), file)
    return tables


def load_tables(db: Database, folder: Path, tables: Columns) -> None:
    """Into empty tables, in the caller's transaction."""
    order = TopologicalSorter[str](dict.fromkeys(tables, ()))
    for table, parent in db.rows(_REFERENCES):
        order.add(table, parent)
    for table in filter(tables.__contains__, order.static_order()):
        # A trigger would stamp each row with the time of the restore.
        db.execute(SQL("ALTER TABLE {} DISABLE TRIGGER USER").format(Identifier(table)))
        with gzip.open(folder / f"{table}.gz", "rb") as file, db.connection.cursor() as cursor:
            cursor.copy_expert(_copy(table, tables[table], "FROM STDIN"), file)
        db.execute(SQL("ALTER TABLE {0} ENABLE TRIGGER USER; ANALYZE {0}").format(Identifier(table)))


def sequence_values(db: Database) -> dict[str, int]:
    """Saved apart from the rows, since an id is never used again even where its row is gone."""
    return dict(db.rows(_SEQUENCES))


def set_sequences(db: Database, values: dict[str, int]) -> None:
    for name, value in values.items():
        db.execute("SELECT setval(format('xbook_store.%%I', %s::text), %s)", [name, value])


def _copy(table: str, columns: list[str], direction: str) -> Composed:
    return SQL("COPY {} ({}) {}").format(Identifier(table), SQL(", ").join(map(Identifier, columns)), SQL(direction))
