"""One request to a JSON service, bounded in time and size."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import httpx

from xbook.errors import InputError
from xbook.sources.fetching.failures import Outage

Query = Mapping[str, str | int | None]

TIMEOUT_SECONDS = 20.0
_MOST_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: dict[str, Any] | None
    """None where it is no JSON object, as with a gateway's error page."""


@dataclass(frozen=True)
class Service:
    name: str
    default_url: str
    url_setting: str
    raise_for_refusal: Callable[[Reply], None]
    """Raises what the service means by a reply. It leaves plain rate limits and outages to the caller."""


class Http:
    def __init__(self, service: Service, url: str | None, token: str | None = None) -> None:
        self.service, self._token = service, token
        headers = {"User-Agent": f"xbook/{version('xbook')}"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._client = httpx.Client(base_url=_address(service, url), headers=headers, timeout=TIMEOUT_SECONDS)

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, query: Query) -> Reply:
        """A reply with a body, or a rate limit. Anything else raises."""
        name = self.service.name
        try:
            reply = self._send(path, {key: value for key, value in query.items() if value is not None})
        except httpx.TimeoutException:
            raise Outage(f"{name} did not answer within {TIMEOUT_SECONDS:g} seconds.") from None
        except httpx.HTTPError as error:
            raise Outage(
                f"Cannot reach {name} at {self._client.base_url.host}: {self._redacted(str(error))}. "
                f"Check the network, and {self.service.url_setting} if it is set."
            ) from None
        if reply.status >= 500 or reply.status == 408:
            raise Outage(f"{name} answered {reply.status}.")
        self.service.raise_for_refusal(reply)
        if reply.body is None and reply.status != 429:
            raise Outage(f"{name} sent a reply that is not JSON. Check {self.service.url_setting} if it is set.")
        return reply

    def _send(self, path: str, query: Mapping[str, str | int]) -> Reply:
        # The client's timeout is for each read, so a reply that trickles in would never meet it.
        give_up_at, content = time.monotonic() + TIMEOUT_SECONDS, bytearray()
        with self._client.stream("GET", path, params=query) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if time.monotonic() > give_up_at:
                    raise httpx.ReadTimeout("the reply is too slow")
                if len(content) > _MOST_BYTES:
                    raise httpx.ReadError(f"its reply is over {_MOST_BYTES // 2**20} MiB")
        text = content.decode(errors="replace")
        try:
            # A refusal's words reach the log, and may repeat the token.
            body = json.loads(text if response.is_success else self._redacted(text))
        except (ValueError, RecursionError):
            body = None
        return Reply(response.status_code, response.headers, body if isinstance(body, dict) else None)

    def _redacted(self, text: str) -> str:
        return text.replace(self._token, "***") if self._token else text


def _address(service: Service, url: str | None) -> httpx.URL:
    given = url or service.default_url
    try:
        address = httpx.URL(given if "://" in given else f"https://{given}")
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InputError(f"{service.url_setting} is not a web address. Write it as {service.default_url}, or unset it.")
    return address
