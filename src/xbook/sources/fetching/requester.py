"""Requests that wait out brief trouble, and share the rest through the circuit breaker."""

import random
from datetime import UTC, datetime, timedelta
from typing import Any

from xbook.sources.fetching.circuit import Circuit
from xbook.sources.fetching.failures import FetchStopped, Outage, RateLimited
from xbook.sources.fetching.http import Http, Query, Reply
from xbook.sources.fetching.pace import Pace, backoff

TRIES = 4
_WAIT_AFTER_TRIES = timedelta(minutes=1)
_LONGEST_BELIEVED = timedelta(hours=1)


class Requester:
    def __init__(self, http: Http, circuit: Circuit, pace: Pace) -> None:
        self.pace = pace
        self._http, self._circuit = http, circuit

    def get(self, endpoint: str, path: str, query: Query) -> dict[str, Any]:
        """`endpoint` names the paths that share a rate limit."""
        outages = limits = 0
        while True:
            self.pace.check_cutoff()
            if hold := self._circuit.hold(endpoint):
                self.pace.wait(hold)
                continue
            try:
                reply = self._http.get(path, query)
            except FetchStopped as stop:
                self._circuit.record_stop(endpoint, stop)
                raise
            except Outage as outage:
                outages += 1
                if outages == TRIES:
                    self._circuit.record_outage(endpoint, str(outage))
                    raise
                self.pace.clock.sleep(backoff(outages).total_seconds())
                continue
            if reply.status != 429:
                return self._accept(endpoint, reply)
            limits += 1
            self.pace.wait(self._rate_limit(endpoint, reply, limits))

    def _accept(self, endpoint: str, reply: Reply) -> dict[str, Any]:
        self._circuit.record_success(endpoint)
        self.pace.note_progress()
        if _header(reply, "x-rate-limit-remaining", "ratelimit-remaining") == 0 and (reset := self._reset(reply)):
            self._circuit.record_rate_limit(endpoint, self._reason(endpoint), reset)
        return reply.body or {}

    def _rate_limit(self, endpoint: str, reply: Reply, limits: int) -> RateLimited:
        now, reset = self.pace.clock.now(), self._reset(reply)
        own = now + (backoff(limits) if limits < TRIES else _WAIT_AFTER_TRIES)
        self._circuit.record_rate_limit(endpoint, self._reason(endpoint), reset or own)
        return RateLimited(self._reason(endpoint), max(reset or own, own), now)

    def _reset(self, reply: Reply) -> datetime | None:
        """When the service says that its limit ends, with a margin for clocks that differ."""
        now = self.pace.clock.now().timestamp()
        moment, delay = _header(reply, "x-rate-limit-reset", "ratelimit-reset"), _header(reply, "retry-after")
        if moment is None and delay is None:
            return None
        seconds = min(max((moment or 0) - now, delay or 0), _LONGEST_BELIEVED.total_seconds())
        return datetime.fromtimestamp(now + seconds + random.uniform(0.1, 1), UTC)

    def _reason(self, endpoint: str) -> str:
        return f"{RateLimited.code}: {self._http.service.name}'s limit on {endpoint} requests is used up."


def _header(reply: Reply, *names: str) -> int | None:
    values = (reply.headers.get(name, "").strip() for name in names)
    return next((int(value) for value in values if value.isdecimal() and len(value) < 20), None)
