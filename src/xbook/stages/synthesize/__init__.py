"""All that crosses accounts or days: it adds the day to memory, and stores the snapshot and outline."""

import logging

from xbook.book.snapshot import Snapshot
from xbook.config.calendar import is_anthology
from xbook.errors import XbookError
from xbook.memory.claims import configured_claims
from xbook.memory.facts import MEMORY_LOCK
from xbook.memory.feedback import settle_feedback
from xbook.memory.plans import load_plan
from xbook.memory.search import catch_up
from xbook.memory.snapshots import make_current
from xbook.stages.synthesize.anthology import synthesize_anthology
from xbook.stages.synthesize.claims import find_claims
from xbook.stages.synthesize.day import Day, fingerprint, load_day, no_posts
from xbook.stages.synthesize.keeping import Keeper
from xbook.stages.synthesize.model import plan_narrative
from xbook.stages.synthesize.narrator import Narrator
from xbook.stages.synthesize.remember import derive_positions, remember
from xbook.stages.synthesize.research import voice_of
from xbook.stages.synthesize.second_look import look_again
from xbook.stages.synthesize.snapshot import posts_by_theme, take_snapshot
from xbook.storage.store import Store

log = logging.getLogger(__name__)


def synthesize_edition(store: Store, edition: str, *, refresh: bool = False) -> list[int]:
    """Returns the chapters' numbers: none, where the posts share no story."""
    db, plan = store.db, load_plan(store.db, edition)
    if is_anthology(edition):
        return synthesize_anthology(store, plan, refresh=refresh)
    day = load_day(db, plan)
    remember(day)
    _index(store, day)
    if not day.posts:
        with db.transaction(lock=MEMORY_LOCK):
            derive_positions(day)
        make_current(store, edition, None)
        raise no_posts(day)
    feedback_ids = settle_feedback(db, edition, refresh=refresh)
    keeper = Keeper(store, edition, _fingerprint(day, feedback_ids), refresh)
    snapshot = keeper.reusable() or (_with_model(store, day, feedback_ids) if plan.config.model.name else None)
    with db.transaction(lock=MEMORY_LOCK):
        derive_positions(day)
        return keeper.keep(snapshot or take_snapshot(day, feedback_ids))


def _with_model(store: Store, day: Day, feedback_ids: list[int]) -> Snapshot:
    """No lock is held while a model is asked."""
    narrator = Narrator(store, day)
    readings = (account.analysis.reading for account in day.accounts.values())
    fallbacks = [reading.fallback for reading in readings if reading and reading.fallback]
    fallbacks += find_claims(day, narrator.models, posts_by_theme(day))
    fallbacks += look_again(day, narrator.models)
    with day.db.transaction(lock=MEMORY_LOCK):
        snapshot = take_snapshot(day, feedback_ids)
    return plan_narrative(store, day, narrator, snapshot.model_copy(update={"fallbacks": tuple(fallbacks)}))


def _index(store: Store, day: Day) -> None:
    try:
        catch_up(store, day.plan.config)
    except XbookError as error:
        log.warning("The search index is behind, and will catch up later. %s", error)


def _fingerprint(day: Day, feedback_ids: list[int]) -> str:
    """Of the window's posts, their corrections and taught stances, the feedback, and the content settings."""
    config = day.plan.config
    stances = day.db.rows(
        "SELECT post_id, claim_id, source, stance, confidence FROM post_stances "
        "WHERE post_id = ANY(%s) AND recorded_to IS NULL AND source <> 'model' ORDER BY 1, 2, 3",
        [list(day.posts)],
    )
    records = [
        *day.posts.values(),
        *day.plan.accounts,
        config.book_settings,
        config.committee.weights,
        *day.coverage({}),
    ]
    if config.model.name:
        records += [config.model.roles, voice_of(config.model)]
        records += [account.analysis.reading for account in day.accounts.values() if account.analysis.reading]
    return fingerprint(
        [record.model_dump_json() for record in records],
        configured_claims(config.claims),
        config.schedule.timezone,
        [config.source.x.store_sensitive_stances, [claim.sensitive for claim in config.claims]],
        config.model.name,
        stances,
        feedback_ids,
    )
