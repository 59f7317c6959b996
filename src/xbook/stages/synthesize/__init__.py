"""All that crosses accounts or days: it adds the day to memory, and stores the snapshot and outline."""

import logging

from xbook.book.snapshot import Fallback, Snapshot
from xbook.config.calendar import is_anthology
from xbook.errors import XbookError
from xbook.llm.models import Models
from xbook.memory.claims import configured_claims
from xbook.memory.facts import MEMORY_LOCK
from xbook.memory.feedback import settle_feedback
from xbook.memory.plans import draft_of, load_plan
from xbook.memory.search import catch_up
from xbook.memory.snapshots import make_current, save_snapshot, snapshot_under
from xbook.stages.synthesize.anthology import synthesize_anthology
from xbook.stages.synthesize.claims import find_claims
from xbook.stages.synthesize.day import Day, fingerprint, load_day, no_posts
from xbook.stages.synthesize.model import ROLES, plan_narrative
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
    key = _fingerprint(day, feedback_ids)
    stored = None if refresh else snapshot_under(db, edition, key)
    if stored and any(piece.may_pass for piece in stored.fallbacks):
        stored, refresh = None, True
    snapshot = stored or (_with_model(store, day, feedback_ids) if day.plan.config.model.name else None)
    with db.transaction(lock=MEMORY_LOCK):
        derive_positions(day)
        # Of two runs at once, the second takes the snapshot of the first.
        taken = None if refresh else snapshot_under(db, edition, key)
        snapshot = taken or snapshot or take_snapshot(day, feedback_ids)
        save_snapshot(db, snapshot, key)
        make_current(store, edition, key)
    return [chapter.number for chapter in snapshot.outline.chapters]


def _observe(day: Day, models: Models) -> list[Fallback]:
    readings = (account.analysis.reading for account in day.accounts.values())
    analyses = [reading.fallback for reading in readings if reading and reading.fallback]
    return [*analyses, *find_claims(day, models, posts_by_theme(day)), *look_again(day, models)]


def _with_model(store: Store, day: Day, feedback_ids: list[int]) -> Snapshot:
    """No lock is held while a model is asked."""
    config, edition = day.plan.config, day.plan.edition
    draft = draft_of(day.db, edition)
    models, voice = Models(store, config, edition, draft=draft), voice_of(config.model)
    fallbacks = _observe(day, models)
    with day.db.transaction(lock=MEMORY_LOCK):
        snapshot = take_snapshot(day, feedback_ids)
    names = {role: models.name_for(role) for role in ROLES}
    update = {"models": names, "voice": voice, "draft": draft, "fallbacks": tuple(fallbacks)}
    return plan_narrative(store, day, models, snapshot.model_copy(update=update))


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
