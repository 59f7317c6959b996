"""What every task needs: the store, the run's edition, and Airflow's reading of a failure."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import quote

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException, AirflowSkipException

from xbook import resources
from xbook.errors import InputError, NothingToPublish, TransientError, XbookError
from xbook_operators.deployment import deployment_of

if TYPE_CHECKING:
    from airflow.sdk import Context

    from xbook.config.settings import Config
    from xbook.storage.endpoints import Endpoint
    from xbook.storage.store import Store

CONNECTION_ID = "xbook_postgres"
PLAN_TASK_ID = "plan"
EDITION_KEY = "edition"
_KEPT_EDITION = "xbook_edition"


@contextmanager
def task_store(context: Context) -> Iterator[Store]:
    """Opens the store. Inside it, an error that a retry cannot mend fails the task at once."""
    try:
        with own_store(context) as store:
            # The tables of tokens and paid reads take it as a column's default.
            store.db.execute("SELECT set_config('xbook.try_id', %s, false)", [try_id_of(context)])
            yield store
    except TransientError:
        raise
    except NothingToPublish as reason:
        context["reason"] = str(reason)  # Airflow gives callbacks no exception for a skip.
        raise AirflowSkipException(str(reason)) from reason
    except XbookError as error:
        raise AirflowFailException(str(error)) from error


@contextmanager
def own_store(context: Context) -> Iterator[Store]:
    from xbook.storage.migrations import require_current_schema
    from xbook.storage.ownership import require_own_database

    deployment = deployment_of(context)
    with book_store(deployment.own_name) as store:
        require_current_schema(store.db)
        require_own_database(store.db, deployment.identity.name)
        yield store


@contextmanager
def book_store(own_name: str | None, find: Callable[[str], Any] | None = None) -> Iterator[Store]:
    """`find` looks a connection up outside a task."""
    from xbook.storage.endpoints import OwnConnections
    from xbook.storage.places import Places
    from xbook.storage.store import open_store
    from xbook_operators.s3 import s3_client

    shared = partial(service_connection, find=find)
    connections = OwnConnections(own_name, shared) if own_name else shared
    places = Places(partial(s3_client, find=find), resources.home() / "named" / own_name if own_name else None)
    with open_store(_database_arguments(find, own_name), connections, places) as store:
        yield store


def claimed_config(store: Store, context: Context) -> Config:
    """The book's config, once it is certain that the database and the folder are no other book's."""
    from xbook.storage.ownership import claim_store

    config = deployment_of(context).load_config()
    claim_store(store, config.name, config.storage)
    return config


def cause_of(error: BaseException) -> BaseException:
    """Our own error, where `task_store` put it inside one of Airflow's."""
    return error.__cause__ if isinstance(error.__cause__, XbookError) else error


def try_id_of(context: Context) -> str:
    instance = context["ti"]
    return f"{instance.dag_id} {instance.run_id} {instance.task_id} {instance.map_index} {instance.try_number}"


def edition_of(context: Context) -> str:
    """Pulled here, since an operator argument would make `plan` a direct upstream of every task."""
    if not (edition := known_edition(context)):
        raise AirflowFailException("This run has no edition yet. Clear `plan` with its downstream.")
    return edition


def known_edition(context: Context) -> str | None:
    """Kept in the context, so that the task's callback need not ask Airflow again."""
    kept = cast(dict[str, str | None], context)
    if not kept.get(_KEPT_EDITION) and PLAN_TASK_ID in context["dag"].task_dict:
        kept[_KEPT_EDITION] = context["ti"].xcom_pull(task_ids=PLAN_TASK_ID, key=EDITION_KEY, map_indexes=-1)
    return kept.get(_KEPT_EDITION)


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


def _database_arguments(find: Callable[[str], Any] | None = None, own_name: str | None = None) -> dict[str, Any]:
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
