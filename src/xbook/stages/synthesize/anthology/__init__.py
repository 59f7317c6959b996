"""An anthology's snapshot and outline. It reads memory, and adds nothing to it."""

from xbook.config.anthology import theme_of
from xbook.errors import NothingToPublish
from xbook.memory.feedback import settle_feedback
from xbook.memory.plans import Plan
from xbook.memory.snapshots import make_current
from xbook.stages.synthesize.anthology.model import with_model
from xbook.stages.synthesize.anthology.period import load_period, period_fingerprint
from xbook.stages.synthesize.anthology.snapshot import take_snapshot
from xbook.stages.synthesize.keeping import Keeper
from xbook.storage.store import Store


def synthesize_anthology(store: Store, plan: Plan, *, refresh: bool) -> list[int]:
    db, edition = store.db, plan.edition
    feedback_ids = settle_feedback(db, edition, refresh=refresh)
    with db.transaction():
        # Memory as it stood at one moment, with no lock: a daily edition need not wait for a long outline.
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        keeper = Keeper(store, edition, period_fingerprint(db, plan, feedback_ids), refresh)
        period = None
        if not (snapshot := keeper.reusable()):
            period = load_period(db, plan)
            snapshot = take_snapshot(period, feedback_ids)
    if not snapshot.outline.chapters:
        make_current(store, edition, None)
        which = "That story did not run" if theme_of(edition) else "No story ran"
        raise NothingToPublish(f"{which} for two days with words to quote, so there is no anthology {edition}.")
    return keeper.keep(with_model(store, period.day, snapshot) if period and plan.config.model.name else snapshot)
