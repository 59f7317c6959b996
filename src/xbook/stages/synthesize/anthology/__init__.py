"""An anthology's snapshot and outline. It reads memory, and adds nothing to it."""

from xbook.book.snapshot import Snapshot
from xbook.errors import NothingToPublish
from xbook.llm.models import Models
from xbook.memory.facts import MEMORY_LOCK
from xbook.memory.feedback import settle_feedback
from xbook.memory.plans import Plan, draft_of
from xbook.memory.snapshots import make_current, save_snapshot, snapshot_under
from xbook.stages.synthesize.anthology.model import with_model
from xbook.stages.synthesize.anthology.period import Period, load_period, period_fingerprint
from xbook.stages.synthesize.anthology.snapshot import take_snapshot
from xbook.storage.store import Store


def synthesize_anthology(store: Store, plan: Plan, *, refresh: bool) -> list[int]:
    db, edition = store.db, plan.edition
    feedback_ids = settle_feedback(db, edition, refresh=refresh)
    # Under the lock, so that a daily edition is in the anthology whole or not at all.
    with db.transaction(lock=MEMORY_LOCK):
        key = period_fingerprint(db, plan, feedback_ids)
        stored = None if refresh else snapshot_under(db, edition, key)
        if stored and not any(piece.may_pass for piece in stored.fallbacks):
            make_current(store, edition, key)
            return _numbers(stored)
        period = load_period(db, plan)
        snapshot = take_snapshot(period, feedback_ids)
    if not snapshot.outline.chapters:
        make_current(store, edition, None)
        raise NothingToPublish(_why_empty(period))
    if plan.config.model.name:
        snapshot = with_model(period.day, Models(store, plan.config, edition, draft=draft_of(db, edition)), snapshot)
    with db.transaction(lock=MEMORY_LOCK):
        # Of two runs at once, the second takes the snapshot of the first.
        snapshot = (None if refresh or stored else snapshot_under(db, edition, key)) or snapshot
        save_snapshot(db, snapshot, key)
        make_current(store, edition, key)
    return _numbers(snapshot)


def _numbers(snapshot: Snapshot) -> list[int]:
    return [chapter.number for chapter in snapshot.outline.chapters]


def _why_empty(period: Period) -> str:
    which = "That story did not run" if period.theme_id else "No story ran"
    return f"{which} for two days with words to quote, so there is no anthology {period.day.plan.edition}."
