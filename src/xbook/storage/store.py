"""All that a task reads and writes."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg2

from xbook import resources
from xbook.errors import TransientError
from xbook.storage.artifacts import Artifacts
from xbook.storage.database import Database
from xbook.storage.endpoints import Connections, Endpoint, Service, find_endpoint, no_connections


@dataclass(frozen=True)
class Store:
    db: Database
    artifacts: Artifacts
    connections: Connections = no_connections

    def endpoint(self, service: Service) -> Endpoint:
        return find_endpoint(service, self.connections)


@contextmanager
def open_store(connection: Mapping[str, Any], connections: Connections = no_connections) -> Iterator[Store]:
    """`connection` holds the arguments of psycopg2.connect."""
    try:
        with closing(Database(connection)) as db:
            yield Store(db, Artifacts(resources.home()), connections)
    except (psycopg2.OperationalError, psycopg2.InterfaceError) as error:
        raise TransientError(f"Postgres failed: {str(error).strip()}\nCheck it, then run again.") from error
