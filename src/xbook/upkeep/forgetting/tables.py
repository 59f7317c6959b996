"""Finds the private tables by their columns, so that one added later is not missed."""

from xbook.storage.database import PRIVATE_SCHEMA, Database


def tables_with(db: Database, *columns: str) -> list[str]:
    return db.column(
        "SELECT table_name::text FROM information_schema.columns "
        "JOIN information_schema.tables USING (table_schema, table_name) "
        "WHERE table_schema = %s AND table_type = 'BASE TABLE' AND column_name = ANY(%s) "
        "GROUP BY 1 HAVING count(*) = %s ORDER BY 1",
        [PRIVATE_SCHEMA, list(columns), len(columns)],
    )
