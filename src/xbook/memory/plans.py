"""Each edition's current plan: the config and accounts that its tasks work from."""

from dataclasses import dataclass
from datetime import datetime

from xbook.config.accounts import Account
from xbook.config.calendar import Window
from xbook.config.settings import Config
from xbook.errors import XbookError
from xbook.memory.carried import Carried, carry, unpack
from xbook.memory.tombstones import Tombstones, load_tombstones
from xbook.posts import Record, handle_key
from xbook.storage.database import Database
from xbook.storage.writes import upsert


@dataclass(frozen=True)
class Run:
    run_id: str
    scheduled: bool = False
    refresh: bool = False
    backfill: bool = False


class Plan(Record):
    edition: str
    window: Window
    config: Config
    accounts: tuple[Account, ...]
    classifiers: dict[str, str]
    """For each taught claim, the id of its classifier."""
    carried: Carried = {}  # noqa: RUF012 (pydantic copies it)

    @property
    def handles(self) -> list[str]:
        return [account.handle for account in self.accounts]

    def account(self, handle: str) -> Account | None:
        return next((entry for entry in self.accounts if handle_key(entry.handle) == handle_key(handle)), None)

    def without(self, forgotten: Tombstones) -> "Plan":
        config = self.config.model_copy(update={"target_accounts": forgotten.remaining(self.config.target_accounts)})
        return self.model_copy(update={"config": config, "accounts": forgotten.remaining(self.accounts)})


def first_window(db: Database, edition: str) -> Window | None:
    row = db.row("SELECT window_start, window_end FROM editions WHERE edition = %s", [edition])
    return Window(start=row.window_start, end=row.window_end) if row else None


def draft_of(db: Database, edition: str) -> str:
    """Changes with each run that has refresh, so that its model requests miss the stored replies."""
    return str(db.value("SELECT draft FROM editions WHERE edition = %s", [edition]))


def refuse_expired(db: Database, edition: str) -> None:
    if db.value("SELECT expired FROM editions WHERE edition = %s", [edition]):
        raise XbookError(
            f"Edition {edition} is past memory.retention_days, and its published book stands. "
            "To rebuild it from the source, run it again with refresh."
        )


def save_plan(db: Database, plan: Plan, run: Run, publish_at: datetime) -> None:
    row: dict[str, object] = {
        "edition": plan.edition,
        "window_start": plan.window.start,
        "window_end": plan.window.end,
        "plan": plan.without(load_tombstones(db))
        .model_copy(update={"carried": carry(plan.config.model)})
        .model_dump_json(),
        "expired": False,
    }
    row |= {"embargo_until": publish_at} if run.scheduled else {}
    row |= {"draft": run.run_id} if run.refresh else {}
    with db.transaction():
        upsert(db, "editions", ["edition"], [row])
        db.execute(
            "INSERT INTO runs (edition, run_id, scheduled, backfill) VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING",
            [plan.edition, run.run_id, run.scheduled, run.backfill],
        )


def load_plan(db: Database, edition: str) -> Plan:
    refuse_expired(db, edition)
    body = db.value("SELECT plan::text FROM editions WHERE edition = %s", [edition])
    if body is None:
        raise XbookError(f"Edition {edition} has no plan. Clear the task plan, with its downstream.")
    plan = Plan.model_validate_json(body)
    config = plan.config.model_copy(update={"model": unpack(plan.config.model, plan.carried)})
    return plan.model_copy(update={"config": config})
