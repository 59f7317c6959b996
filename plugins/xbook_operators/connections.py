"""Opens a book's store, and finds its services, through Airflow's connections."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from xbook import resources
from xbook.errors import InputError

if TYPE_CHECKING:
    from xbook.storage.endpoints import Endpoint
    from xbook.storage.kept_connections import KeptConnections
    from xbook.storage.store import Store

CONNECTION_ID = "xbook_postgres"


@contextmanager
def book_store(
    own_name: str | None, find: Callable[[str], Any] | None = None, kept: KeptConnections | None = None
) -> Iterator[Store]:
    """`find` looks a connection up outside a task."""
    from xbook.storage.endpoints import OwnConnections
    from xbook.storage.places import Places
    from xbook.storage.store import open_store
    from xbook_operators.s3 import s3_client

    shared = partial(service_connection, find=find)
    connections = OwnConnections(own_name, shared) if own_name else shared
    places = Places(partial(s3_client, find=find), resources.home() / "named" / own_name if own_name else None)
    with open_store(_database_arguments(find, own_name), connections, places, kept) as store:
        yield store


def service_connection(connection_id: str, find: Callable[[str], Any] | None = None) -> Endpoint:
    """Its host is the service's address, and its password the key."""
    from xbook.storage.endpoints import Endpoint

    try:
        connection = (find or Connection.get)(connection_id)
    except AirflowNotFoundException:
        return Endpoint()
    address = connection.host or None
    # A connection given as a URI has its address taken apart.
    if address and "://" not in address and connection.conn_type in ("smtp", "smtps"):
        scheme = "smtps" if connection.port == 465 else connection.conn_type
        login = f"{quote(connection.login, safe='')}@" if connection.login else ""
        address = f"{scheme}://{login}{address}" + (f":{connection.port}" if connection.port else "")
    elif address and "://" not in address:
        scheme, path = "http" if connection.conn_type == "http" else "https", connection.schema or ""
        if path in ("http", "https"):  # As Airflow's own HTTP hook reads the schema.
            scheme, path = path, ""
        port = f":{connection.port}" if connection.port else ""
        address = f"{scheme}://{address}{port}/{path}".rstrip("/")
    return Endpoint(address, connection.password or None)


def _database_arguments(find: Callable[[str], Any] | None, own_name: str | None) -> dict[str, Any]:
    if not own_name and (url := os.environ.get("XBOOK_DATABASE_URL")):
        return {"dsn": url}
    connection_id = f"{CONNECTION_ID}_{own_name}" if own_name else CONNECTION_ID
    try:
        connection = (find or Connection.get)(connection_id)
    except AirflowNotFoundException:
        other_way = "" if own_name else ", or set XBOOK_DATABASE_URL"
        raise InputError(f"xbook has no database. Add the Airflow connection {connection_id}{other_way}.") from None
    return connection_arguments(connection)


def connection_arguments(connection: Connection) -> dict[str, Any]:
    """Arguments for psycopg2, which rejects the URI that Airflow's own hook builds."""
    from psycopg2 import ProgrammingError
    from psycopg2.extensions import make_dsn

    def is_libpq_option(name: str) -> bool:
        try:
            make_dsn(**{name: "value"})
        except ProgrammingError:
            return False
        return True

    extras = {name: value for name, value in connection.extra_dejson.items() if is_libpq_option(name)}
    fields = {
        "host": connection.host,
        "port": connection.port,
        "dbname": connection.schema,
        "user": connection.login,
        "password": connection.password,
    }
    return extras | {name: value for name, value in fields.items() if value}
