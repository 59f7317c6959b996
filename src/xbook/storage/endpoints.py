"""The addresses and secrets of outside services: from the environment, else from Airflow's connections."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

Service = Literal["openai", "x", "weaviate", "smtp", "webhook"]

_VARIABLES: dict[Service, tuple[str | None, str]] = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "x": ("XBOOK_X_API_URL", "X_BEARER_TOKEN"),
    "weaviate": ("XBOOK_WEAVIATE_URL", "WEAVIATE_API_KEY"),
    "smtp": ("XBOOK_SMTP_URL", "XBOOK_SMTP_PASSWORD"),
    "webhook": (None, "XBOOK_WEBHOOK_URL"),  # The address is the secret.
}


@dataclass(frozen=True)
class Endpoint:
    url: str | None = None
    secret: str | None = field(default=None, repr=False)


Connections = Callable[[str], Endpoint]
"""Looks up a connection by its id, such as xbook_openai."""


@dataclass(frozen=True)
class OwnConnections:
    """Those of one book among several: xbook_openai_NAME, else the xbook_openai that all share."""

    name: str
    shared: Connections

    def __call__(self, connection_id: str) -> Endpoint:
        own = self.shared(f"{connection_id}_{self.name}")
        # A webhook's address decides who reads the book, so another book's never stands in.
        return own if own != Endpoint() or connection_id == "xbook_webhook" else self.shared(connection_id)


def no_connections(connection_id: str) -> Endpoint:
    return Endpoint()


def find_endpoint(service: Service, connections: Connections) -> Endpoint:
    """Never half of each, so that one's secret is not sent to the other's address."""
    if isinstance(connections, OwnConnections):
        return connections(f"xbook_{service}")  # The environment is the whole Airflow's, not this book's.
    url, secret = (os.environ.get(name or "", "").strip() or None for name in _VARIABLES[service])
    return Endpoint(url, secret) if url or secret else connections(f"xbook_{service}")
