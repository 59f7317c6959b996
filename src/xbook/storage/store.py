"""All that a task reads and writes."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import psycopg2

from xbook.errors import TransientError
from xbook.storage.artifacts import Artifacts
from xbook.storage.database import Database
from xbook.storage.endpoints import Connections, Endpoint, Service, find_endpoint, no_connections
from xbook.storage.kept_connections import KeptConnections
from xbook.storage.places import Places, recorded_storage


@dataclass(frozen=True)
class Store:
    db: Database
    artifacts: Artifacts
    connections: Connections = no_connections
    places: Places = field(default_factory=Places)

    def endpoint(self, service: Service) -> Endpoint:
        return find_endpoint(service, self.connections)


@contextmanager
def open_store(
    connection: Mapping[str, Any],
    connections: Connections = no_connections,
    places: Places | None = None,
    kept: KeptConnections | None = None,
) -> Iterator[Store]:
    """`connection` holds the arguments of psycopg2.connect."""
    known = places or Places()
    try:
        with kept.open(connection) if kept else closing(Database(connection)) as db:
            yield Store(db, Artifacts(lambda: known.of(recorded_storage(db))), connections, known)
    except psycopg2.Error as error:
        # A server that dies in the middle of a statement can raise the bare base class.
        is_lost = type(error) is psycopg2.DatabaseError and error.pgcode is None
        if not (is_lost or isinstance(error, psycopg2.OperationalError | psycopg2.InterfaceError)):
            raise
        raise TransientError(f"Postgres failed: {str(error).strip()}\nCheck it, then run again.") from error
