"""A circuit breaker in Postgres, so that what one task learns of a network spares all the others."""

from datetime import datetime, timedelta
from typing import Literal

from xbook.sources.fetching.failures import ComeBackLater, FetchStopped, OutageAhead, RateLimited
from xbook.sources.fetching.pace import Clock
from xbook.storage.database import Database
from xbook.storage.writes import upsert

Cause = Literal["rate_limit", "outage", "stop"]

# One broken timeline is no outage, however often it is retried.
_CALLERS_FOR_AN_OUTAGE = 3
_FIRST_PAUSE_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 300
_MEMORY = timedelta(minutes=15)

_ROW = "(network, endpoint, cause) = (%s, %s, %s)"


class Circuit:
    """`caller` tells one task from another."""

    def __init__(self, db: Database, network: str, caller: str, clock: Clock) -> None:
        self._db, self._network, self._caller, self._clock = db, network, caller, clock

    def hold(self, endpoint: str) -> ComeBackLater | None:
        """The wait that stands before a request. Raises where fetching was stopped."""
        now = self._clock.now()
        opened = self._db.rows(
            "SELECT * FROM circuits WHERE network = %s AND endpoint IN (%s, '') AND open_until > %s "
            "ORDER BY cause <> 'stop', open_until DESC",
            [self._network, endpoint, now],
        )
        for row in opened:
            if row.cause != "stop":
                return (RateLimited if row.cause == "rate_limit" else OutageAhead)(row.reason, row.open_until, now)
            key = [self._network, row.endpoint, "stop"]
            if self._caller not in row.callers:
                self._db.execute(
                    f"UPDATE circuits SET callers = callers || %s::text WHERE {_ROW}", [self._caller, *key]
                )
                raise FetchStopped(row.reason)
            # A stopped task is not retried. It is back because a person cleared it, so it tries for all.
            self._db.execute(f"DELETE FROM circuits WHERE {_ROW}", key)
        return None

    def record_rate_limit(self, endpoint: str, reason: str, until: datetime) -> None:
        self._open(endpoint, "rate_limit", until, reason, [])

    def record_stop(self, endpoint: str, stop: FetchStopped) -> None:
        scope = endpoint if stop.one_endpoint else ""
        self._open(scope, "stop", self._clock.now() + _MEMORY, str(stop), [self._caller])

    def record_outage(self, endpoint: str, reason: str) -> None:
        """Each further caller that fails doubles the pause."""
        now = self._clock.now()
        with self._db.transaction(lock=f"circuit {self._network}"):
            select = f"SELECT callers FROM circuits WHERE {_ROW} AND open_until > %s"
            callers = self._db.value(select, [self._network, endpoint, "outage", now - _MEMORY]) or []
            if self._caller in callers:
                return
            doublings = len(callers) + 1 - _CALLERS_FOR_AN_OUTAGE
            seconds = min(_FIRST_PAUSE_SECONDS * 2**doublings, _LONGEST_PAUSE_SECONDS) if doublings >= 0 else 0
            self._open(endpoint, "outage", now + timedelta(seconds=seconds), reason, [*callers, self._caller])

    def record_success(self, endpoint: str) -> None:
        self._db.execute(f"DELETE FROM circuits WHERE {_ROW}", [self._network, endpoint, "outage"])

    def record_ignored(self, parameter: str) -> None:
        """The network takes a parameter and does nothing with it. No request waits on this."""
        self._open(parameter, "outage", self._clock.now() + _MEMORY, f"{parameter} has no effect.", [])

    def is_ignored(self, parameter: str) -> bool:
        select = f"SELECT true FROM circuits WHERE {_ROW} AND open_until > %s"
        return bool(self._db.value(select, [self._network, parameter, "outage", self._clock.now()]))

    def _open(self, endpoint: str, cause: Cause, until: datetime, reason: str, callers: list[str]) -> None:
        key = {"network": self._network, "endpoint": endpoint, "cause": cause}
        upsert(self._db, "circuits", list(key), [key | {"open_until": until, "reason": reason, "callers": callers}])


def lift_stops(db: Database) -> None:
    """A new run finds out for itself whether the token or the credit was mended."""
    db.execute("DELETE FROM circuits WHERE cause = 'stop'")
