"""When an account's fetch may start, and when it must end."""

from datetime import datetime, timedelta
from typing import get_args

from xbook.config.accounts import Account, Priority
from xbook.memory.plans import Plan
from xbook.sources.fetching.failures import ComeBackLater
from xbook.sources.fetching.pace import Pace, Turn
from xbook.sources.fetching.requirements import SETTLING
from xbook.storage.database import Database

_LAST_CHANCE = timedelta(minutes=1)


def cutoff_for(db: Database, plan: Plan, turn: Turn) -> datetime:
    """Counted from the start of the run. A cleared task counts from its own, or it could never finish."""
    select = "SELECT started_at FROM runs WHERE edition = %s AND run_id = %s"
    began = None if turn.clearing else db.value(select, [plan.edition, turn.run_id])
    return max(began or turn.clock.now(), plan.window.end + SETTLING) + _allowance(plan)


def pace_for(plan: Plan, turn: Turn, cutoff: datetime) -> Pace:
    """A task that the scheduler starts late still gets a short try, and is not given up unasked."""
    deadline = max(cutoff, turn.clock.now() + min(_LAST_CHANCE, _allowance(plan)))
    return Pace(turn.clock, deadline, can_reschedule=turn.can_reschedule)


def wait_for_start(plan: Plan, account: Account, turn: Turn, cutoff: datetime, pace: Pace) -> None:
    now, start, reason = turn.clock.now(), plan.window.end + SETTLING, "The edition's window is still settling."
    spread = timedelta(minutes=plan.config.source.spread_minutes)
    # Only a scheduler can wait for free, and whoever clears a task wants it now.
    if spread and turn.can_reschedule and not turn.clearing:
        queue = sorted(plan.accounts, key=lambda entry: get_args(Priority).index(entry.priority))
        start = cutoff - _allowance(plan) + spread * queue.index(account) / len(queue)
        reason = "Fetching is spread over source.spread_minutes."
    if now < start:
        pace.wait(ComeBackLater(reason, start, now))
        pace.note_progress()


def _allowance(plan: Plan) -> timedelta:
    return timedelta(minutes=plan.config.source.cutoff_minutes)
