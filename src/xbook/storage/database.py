"""One Postgres connection, in autocommit outside `transaction`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any

import psycopg2
from psycopg2 import sql
from psycopg2.extras import NamedTupleCursor, execute_values

from xbook.errors import InputError, TransientError
from xbook.resources import bundled

Parameters = Sequence[object] | Mapping[str, object] | None

PRIVATE_SCHEMA = "xbook_store"
_ROWS_A_STATEMENT = 1000
# A machine that vanishes closes no connection. By default its locks would be held, or its peer wait, for two hours.
_KEEPALIVES = {"keepalives_idle": 60, "keepalives_interval": 10, "keepalives_count": 6}
# An @ after the place of the password: the driver would take part of it for the host or port, and repeat it.
_UNESCAPED_PASSWORD = re.compile(r"postgres(?:ql)?://[^@/]*[@/][^?]*@")
_MALFORMED = (
    "The database address is malformed. Write it as postgresql://user:password@host/database, "
    "with %40 for an @ in a part, %2F for a / and %25 for a %."
)


@cache
def query(name: str) -> str:
    """A query from include/sql/queries/."""
    return (bundled("include") / "sql" / "queries" / f"{name}.sql").read_text(encoding="utf-8")


class Database:
    def __init__(self, connection: Mapping[str, Any]) -> None:
        settings: dict[str, Any] = {"application_name": "xbook", "connect_timeout": 10, "client_encoding": "UTF8"}
        settings.update(_KEEPALIVES, **connection)
        if _UNESCAPED_PASSWORD.match(connection.get("dsn", "")):
            raise InputError(_MALFORMED)
        try:
            self.connection: psycopg2.extensions.connection = psycopg2.connect(**settings)
        except psycopg2.OperationalError as error:
            raise TransientError(
                f"Cannot reach Postgres: {str(error).strip()}\n"
                "Check XBOOK_DATABASE_URL, or the connection xbook_postgres."
            ) from None
        except psycopg2.ProgrammingError:
            # The driver's message would repeat the address, password included.
            raise InputError(_MALFORMED) from None
        self.connection.autocommit = True
        self._now: datetime | None = None
        self._in_transaction = False
        self.set_up_session()

    def set_up_session(self) -> None:
        keepalives = "".join(f"SET tcp_{name} = {value}; " for name, value in _KEEPALIVES.items())
        # Compiling a query costs more than any of ours takes to run.
        self.execute(f"{keepalives}SET search_path = {PRIVATE_SCHEMA}, public; SET timezone = 'UTC'; SET jit = off")

    def close(self) -> None:
        self.connection.close()

    def execute(self, statement: str | sql.Composable, parameters: Parameters = None) -> int:
        with self.connection.cursor() as cursor:
            cursor.execute(statement, parameters)
            return cursor.rowcount

    def rows(self, statement: str | sql.Composable, parameters: Parameters = None) -> list[Any]:
        """Named tuples."""
        with self.connection.cursor(cursor_factory=NamedTupleCursor) as cursor:
            cursor.execute(statement, parameters)  # type: ignore[no-untyped-call]
            return cursor.fetchall()

    def row(self, statement: str, parameters: Parameters = None) -> Any:
        return next(iter(self.rows(statement, parameters)), None)

    def column(self, statement: str, parameters: Parameters = None) -> list[Any]:
        return [row[0] for row in self.rows(statement, parameters)]

    def value(self, statement: str, parameters: Parameters = None) -> Any:
        return next(iter(self.column(statement, parameters)), None)

    def execute_many(self, statement: str | sql.Composable, rows: Sequence[Sequence[object]]) -> None:
        """`statement` holds one `VALUES %s`."""
        with self.connection.cursor() as cursor:
            execute_values(cursor, statement, rows, page_size=_ROWS_A_STATEMENT)

    @contextmanager
    def transaction(self, lock: str | None = None) -> Iterator[None]:
        """Holds the named lock until the outermost transaction ends. An inner one joins the outer."""
        outermost = not self._in_transaction
        if outermost:
            self.execute("BEGIN")
            self._in_transaction = True
        try:
            if lock:
                self.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"xbook {lock}"])
            yield
            if outermost:
                self.execute("COMMIT")
        except BaseException:
            if outermost and not self.connection.closed:
                self.execute("ROLLBACK")
            raise
        finally:
            if outermost:
                self._in_transaction, self._now = False, None

    @property
    def now(self) -> datetime:
        """One time for the whole transaction. Unlike now(), it is later than the wait for the lock."""
        if not self._in_transaction:
            raise RuntimeError("a recorded time needs a transaction")
        if self._now is None:
            self._now = self.value("SELECT clock_timestamp()")
        return self._now
