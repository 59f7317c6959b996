"""A Weaviate client that fails within seconds, and with errors that name the fix."""

from __future__ import annotations

import io
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from xbook.config.search import Search
from xbook.errors import InputError, TransientError, XbookError
from xbook.storage.endpoints import Endpoint

if TYPE_CHECKING:
    from weaviate import WeaviateClient
    from weaviate.connect import ConnectionParams

_CONNECT_SECONDS = 3
_QUERY_SECONDS = 10
_INSERT_SECONDS = 60
_WHERE = "XBOOK_WEAVIATE_URL and WEAVIATE_API_KEY, or the connection xbook_weaviate"
_REDIRECTING = threading.Lock()


@contextmanager
def weaviate_client(endpoint: Endpoint, settings: Search) -> Iterator[WeaviateClient]:
    import httpx
    from weaviate import WeaviateClient
    from weaviate.classes.init import AdditionalConfig, Auth, Timeout
    from weaviate.exceptions import InsufficientPermissionsError, WeaviateBaseError

    address = _address(endpoint, settings)
    timeout = Timeout(init=_CONNECT_SECONDS, query=_QUERY_SECONDS, insert=_INSERT_SECONDS)
    client = WeaviateClient(
        address,
        auth_client_secret=Auth.api_key(endpoint.secret) if endpoint.secret else None,
        additional_config=AdditionalConfig(timeout=timeout),
        # The checks would also ask a public package index for the client's newest version.
        skip_init_checks=True,
    )
    try:
        with closing(client):
            client.connect()
            if not _is_live(client):
                raise TransientError(
                    f"Weaviate does not answer gRPC at {address.grpc.host}:{address.grpc.port}. "
                    "Check the server, search.grpc_host and search.grpc_port."
                )
            yield client
    except (WeaviateBaseError, httpx.HTTPError, ValueError) as error:
        server = f"Weaviate at {address.http.host}:{address.http.port}"
        if isinstance(error, InsufficientPermissionsError) or getattr(error, "status_code", None) in (401, 403):
            raise XbookError(f"{server} refused the key. Check {_WHERE}.") from None
        raise TransientError(f"{server} failed: {str(error).strip()[:300]}\nCheck it, and {_WHERE}.") from None


def _is_live(client: WeaviateClient) -> bool:
    """Asks the gRPC port once, where a query would retry it for a minute. The client prints its failure."""
    with _REDIRECTING, redirect_stdout(io.StringIO()):
        return client.is_live()


def _address(endpoint: Endpoint, settings: Search) -> ConnectionParams:
    from weaviate.connect import ConnectionParams

    if not endpoint.url:
        raise InputError(f"search.backend is weaviate, but Weaviate has no address. Set {_WHERE}.")
    try:
        url = urlsplit(endpoint.url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError
        secure = url.scheme == "https"
        return ConnectionParams.from_params(
            http_host=url.hostname,
            http_port=url.port or (443 if secure else 80),
            http_secure=secure,
            grpc_host=settings.grpc_host or url.hostname,
            grpc_port=settings.grpc_port,
            grpc_secure=secure,
        )
    except ValueError:
        # The address is not repeated, since it may hold a password.
        raise InputError(
            "Weaviate's address cannot be used. Write it as http://host:8080, on another port than search.grpc_port."
        ) from None
