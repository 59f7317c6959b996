"""Validates an edition's config and accounts, and stores them for its other tasks."""

import hashlib
import logging
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path

from xbook.config.accounts import Account
from xbook.config.calendar import DAY, Window, publish_moment, window_of
from xbook.config.settings import Claim, Config
from xbook.embedding.embedder import embedder_for
from xbook.embedding.text import plain_text
from xbook.errors import InputError
from xbook.memory.claims import claim_id_of, save_configured_claims
from xbook.memory.feedback import corrected_examples, corrections_before, keep_corrections, kept_corrections
from xbook.memory.plans import Plan, Run, first_window, refuse_expired, save_plan
from xbook.memory.stance.classifier import METHOD_VERSION, shortfall, teach
from xbook.memory.stance.examples import Example
from xbook.memory.tombstones import load_tombstones
from xbook.memory.vectors import require_stored_embedding, vectors_for
from xbook.posts import MAX_ACCOUNTS
from xbook.sources.examples import read_examples
from xbook.sources.fetching.circuit import lift_stops
from xbook.sources.fetching.requirements import require_accounts, require_closing, require_token, uses_x
from xbook.sources.fetching.staleness import warn_of_stale_files
from xbook.sources.scans import FileScan, refuse_faults
from xbook.storage.database import Database
from xbook.storage.migrations import require_current_schema
from xbook.storage.store import Store

# A run can start before its window closes, as when scrape_time was just changed. Its scrape tasks then wait.
_LONGEST_WAIT_FOR_A_WINDOW = timedelta(hours=6)

log = logging.getLogger(__name__)


def plan_edition(store: Store, config: Config, edition: date, run: Run) -> Plan:
    db, name = store.db, edition.isoformat()
    require_current_schema(db)
    if not run.refresh:
        refuse_expired(db, name)
    config = _without_forgotten(db, config)
    window = first_window(db, name) or window_of(edition, config.schedule)
    _warn_of_overlap(db, edition, window)
    if config.source.files:
        accounts = _accounts_in_files(store, name, window, config, run)
    else:
        lift_stops(db)
        accounts = _accounts_on_networks(store, name, window, config, run)
    _prepare_embedding(db, config.embedding.model)
    # A rerun is taught by the same corrections as the first run, or later ones would change its facts.
    kept = None if run.refresh else kept_corrections(db, name)
    corrections = corrections_before(db, window.end) if kept is None else kept
    taught = {
        claim_id_of(claim): classifier_for(db, claim, config.embedding.model, corrections) for claim in config.claims
    }
    classifiers = {claim_id: classifier_id for claim_id, classifier_id in taught.items() if classifier_id}
    plan = Plan(edition=name, window=window, config=config, accounts=accounts, classifiers=classifiers)
    with db.transaction():
        save_configured_claims(db, config)
        save_plan(db, plan, run, publish_moment(edition, config.schedule))
        keep_corrections(db, name, corrections)
    return plan


def _without_forgotten(db: Database, config: Config) -> Config:
    """The warning counts the entries, since a log must not hold the handle either."""
    kept = load_tombstones(db).remaining(config.target_accounts)
    if config.target_accounts and not (kept or (config.source.x.list and not config.source.files)):
        raise InputError("Every account in target_accounts was forgotten with `xbook forget`. List others.")
    for number, account in enumerate(config.target_accounts, start=1):
        if account not in kept:
            log.warning("Entry %d of target_accounts was forgotten, and is skipped. Remove it from the config.", number)
    return config.model_copy(update={"target_accounts": kept})


def _accounts_in_files(store: Store, edition: str, window: Window, config: Config, run: Run) -> tuple[Account, ...]:
    db = store.db
    scan = FileScan(db, edition, window, config, store.places)
    overview = scan.overview()
    refuse_faults(overview.faults)
    if not (config.target_accounts or overview.handles):
        raise InputError("The files hold no posts. Check --posts or source.files.")
    if not config.target_accounts and len(overview.handles) > MAX_ACCOUNTS:
        raise InputError(
            f"The files hold {len(overview.handles):,} accounts, over the limit of {MAX_ACCOUNTS:,}. "
            "List the ones to follow in target_accounts."
        )
    accounts = config.target_accounts or tuple(Account(handle=handle) for handle in overview.handles)
    if _is_empty(scan, accounts):
        _refuse_wrong_files(db, edition, run)
        warn_of_stale_files(config, window, store.places)
    return accounts


def _is_empty(scan: FileScan, accounts: tuple[Account, ...]) -> bool:
    try:
        return not any(scan.account(account.handle).posts for account in accounts)
    except InputError:
        return False  # A broken row is for its account's scrape task to report.


def _refuse_wrong_files(db: Database, edition: str, run: Run) -> None:
    stored = db.value("SELECT sum(cardinality(post_ids)) FROM analyses WHERE edition = %s", [edition])
    if stored and not run.refresh:
        raise InputError(
            f"Edition {edition} has {stored:,} posts, and these files hold none of its window. "
            "Name the right files, or run it with refresh to empty it."
        )


def _warn_of_overlap(db: Database, edition: date, window: Window) -> None:
    before = first_window(db, str(edition - DAY))
    if before and before.end != window.start:
        effect = "Posts between the two are in no edition" if before.end < window.start else "They share some posts"
        log.warning("The schedule changed, so this window does not start where the day before's ends. %s.", effect)


def _accounts_on_networks(store: Store, edition: str, window: Window, config: Config, run: Run) -> tuple[Account, ...]:
    require_accounts(config)
    if uses_x(config):
        require_token(store.endpoint("x"))
    require_closing(edition, window, by=datetime.now(UTC) + _LONGEST_WAIT_FOR_A_WINDOW)
    if not config.source.x.list:
        return config.target_accounts
    from xbook.sources.x_api.lists import with_list_members

    return with_list_members(store, config, edition, run.run_id)


def _prepare_embedding(db: Database, model: str) -> None:
    require_stored_embedding(db, model)
    embedder_for(model).fetch()
    db.execute("INSERT INTO settings (name, value) VALUES ('embedding_model', %s) ON CONFLICT DO NOTHING", [model])


def classifier_for(db: Database, claim: Claim, model: str, corrections: list[int] | None = None) -> str | None:
    """Teaches the claim once for each set of examples. Workers share no disk, so the result is stored.

    Reviewers' corrections are examples too: those given, or else all that stand.
    """
    if claim.examples and not Path(claim.examples).exists():
        log.warning("No stances on %r: its examples, %s, do not exist.", claim.text, claim.examples)
        return None
    examples = read_examples(Path(claim.examples)) if claim.examples else []
    corrected = corrected_examples(
        db, claim_id_of(claim), corrections_before(db) if corrections is None else corrections
    )
    # By the corrections' rows, so that the stored result still serves once their posts' text has expired.
    taught_by = (METHOD_VERSION, model, claim.text, examples, *corrected)
    classifier_id = hashlib.sha256(repr(taught_by).encode()).hexdigest()
    if not db.value("SELECT 1 FROM classifiers WHERE classifier_id = %s", [classifier_id]):
        examples = _overruled(examples, list(filter(None, corrected.values())))
        if missing := shortfall(examples):
            log.warning("No stances on %r: it %s", claim.text, missing)
            return None
        weights = teach(claim.text, examples, partial(vectors_for, db, model)).to_bytes()
        db.execute("INSERT INTO classifiers VALUES (%s, %s) ON CONFLICT DO NOTHING", [classifier_id, weights])
    return classifier_id


def _overruled(examples: list[Example], corrections: list[Example]) -> list[Example]:
    """A correction replaces an example with the same words."""
    corrected = {plain_text(example.text) for example in corrections}
    return [*(example for example in examples if plain_text(example.text) not in corrected), *corrections]
