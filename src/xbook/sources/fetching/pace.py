"""Time, as a fetch spends it."""

import random
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from xbook.sources.fetching.failures import ComeBackLater, LimitReached

# A reschedule takes a few seconds itself. Without one, the wait for a window to settle must still fit.
_BRIEF_WITH_SCHEDULER = timedelta(seconds=10)
_BRIEF_WITHOUT = timedelta(seconds=35)


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


@dataclass(frozen=True)
class Turn:
    """One task's work on one account. It lasts through retries and reschedules, and a clear starts another."""

    run_id: str
    clearing: int = 0
    """Zero until the task is cleared, and another number after each clear."""
    can_reschedule: bool = False
    clock: Clock = field(default_factory=Clock)

    @property
    def key(self) -> str:
        return f"{self.run_id} {self.clearing}"


class Pace:
    """Sleeps through brief waits, and hands longer ones to the caller."""

    def __init__(self, clock: Clock, deadline: datetime | None = None, *, can_reschedule: bool = False) -> None:
        self.clock = clock
        self._deadline = deadline
        self._brief = _BRIEF_WITH_SCHEDULER if can_reschedule else _BRIEF_WITHOUT
        self._waited = timedelta()

    def is_in_time(self, moment: datetime) -> bool:
        return self._deadline is None or moment <= self._deadline

    def check_cutoff(self) -> None:
        if not self.is_in_time(self.clock.now()):
            raise LimitReached("The cutoff, source.cutoff_minutes, came before it was read to the end.")

    def wait(self, hold: ComeBackLater) -> None:
        """Brief waits add up until a request succeeds, so a run of them cannot hold the worker."""
        delay = max(hold.at - self.clock.now(), timedelta())
        if self._waited + delay > self._brief or not self.is_in_time(hold.at):
            raise hold
        self._waited += delay
        self.clock.sleep(delay.total_seconds())

    def note_progress(self) -> None:
        self._waited = timedelta()


def backoff(failures: int) -> timedelta:
    """Doubles from a second at most. The jitter keeps tasks that failed together from returning together."""
    return timedelta(seconds=2 ** (failures - 1) * random.uniform(0.5, 1))
