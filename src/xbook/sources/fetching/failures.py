"""How a fetch can fall short. The type decides whether to wait, retry, go on without the account, or stop."""

import math
from datetime import datetime
from typing import Literal

from xbook.errors import TransientError, XbookError


class ComeBackLater(TransientError):
    """Nothing can be done before `at`. A task that can be rescheduled frees its worker until then."""

    def __init__(self, reason: str, at: datetime, now: datetime) -> None:
        self.reason, self.at = reason, at
        self.wait_seconds = max(math.ceil((at - now).total_seconds()), 0)
        super().__init__(f"{reason} The wait is {self.wait_seconds:,} seconds, until {at:%Y-%m-%d %H:%M:%S} UTC.")


class RateLimited(ComeBackLater):
    code = "RATE_LIMITED"


class OutageAhead(ComeBackLater):
    """Other tasks found the service down, so this one did not ask."""


class Outage(TransientError):
    """A timeout, a server's error or a broken reply."""


class FetchStopped(XbookError):
    """A refused token, or a spent cap or credit: no further request can succeed until a person acts."""

    def __init__(self, message: str, *, one_endpoint: bool = False) -> None:
        super().__init__(message)
        self.one_endpoint = one_endpoint


class Refused(XbookError):
    """The service will not take this request."""

    def __init__(self, message: str, complaint: str) -> None:
        super().__init__(message)
        self.complaint = complaint

    def concerns(self, *parameters: str) -> bool:
        return any(parameter in self.complaint for parameter in parameters)


class Unavailable(XbookError):
    """An account or post that is private or gone. Asking again would change nothing."""

    def __init__(self, status: Literal["private", "not_found"], reason: str) -> None:
        self.status, self.reason = status, reason
        self.code = "ACCOUNT_PRIVATE" if status == "private" else "NOT_FOUND"
        super().__init__(f"{self.code}: {reason}")


class LimitReached(XbookError):
    """The cutoff or the ceiling on posts. What was read so far stands."""
