"""The two ways to write rows. Neither touches a row that is already right."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from psycopg2.sql import SQL, Composable, Identifier

from xbook.storage.database import Database, Parameters


def upsert(db: Database, table: str, key: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> None:
    """Inserts or updates rows of a table that has `updated_at`."""
    if not rows:
        return
    columns = list(rows[0])
    changing = [column for column in columns if column not in key]
    statement = SQL(
        "INSERT INTO {table} AS stored ({columns}) VALUES %s ON CONFLICT ({key}) DO UPDATE "
        "SET ({changing}, updated_at) = ({offered}, now()) WHERE ({stored}) IS DISTINCT FROM ({offered})"
    ).format(
        table=Identifier(table),
        columns=_listed(columns),
        key=_listed(key),
        changing=_listed(changing),
        offered=_listed(changing, "excluded"),
        stored=_listed(changing, "stored"),
    )
    # Writers that take their rows in one order cannot deadlock.
    ordered = sorted(rows, key=lambda row: [row[column] for column in key])
    db.execute_many(statement, [[row[column] for column in columns] for row in ordered])


class Scope(NamedTuple):
    """The rows of a history table that a writer answers for."""

    table: str
    columns: Sequence[str]
    condition: str
    parameters: Parameters = None


def believe(db: Database, scope: Scope, rows: Iterable[tuple[Any, ...]]) -> set[tuple[Any, ...]]:
    """Makes `rows` what we believe within `scope`, and returns the rows that came or went.

    A row that no longer holds is superseded and kept. The caller holds a lock that covers the scope.
    """
    table, columns = Identifier(scope.table), _listed(scope.columns)
    select = SQL("SELECT row_id, {} FROM {} WHERE recorded_to IS NULL AND ({})")
    current = db.rows(select.format(columns, table, SQL(scope.condition)), scope.parameters)
    believed = {tuple(row[1:]): row.row_id for row in current}
    wanted = dict.fromkeys(rows)
    if outdated := [row_id for row, row_id in believed.items() if row not in wanted]:
        # A row written earlier in this transaction was never visible, so it leaves no history.
        supersede = SQL(
            "DELETE FROM {0} WHERE row_id = ANY(%(ids)s) AND recorded_from = %(now)s;"
            "UPDATE {0} SET recorded_to = %(now)s WHERE row_id = ANY(%(ids)s)"
        )
        db.execute(supersede.format(table), {"ids": outdated, "now": db.now})
    insert = SQL("INSERT INTO {} ({}, recorded_from) VALUES %s").format(table, columns)
    db.execute_many(insert, [(*row, db.now) for row in wanted if row not in believed])
    return believed.keys() ^ wanted.keys()


def _listed(columns: Iterable[str], *table: str) -> Composable:
    return SQL(", ").join(Identifier(*table, column) for column in columns)
