"""Validates an edition's config and accounts, and stores them for its other tasks."""

import hashlib
import logging
from datetime import date
from functools import partial
from pathlib import Path

from xbook.config.accounts import Account
from xbook.config.calendar import Window, publish_moment, window_of
from xbook.config.settings import Claim, Config
from xbook.embedding.embedder import embedder_for
from xbook.errors import InputError, XbookError
from xbook.memory.claims import claim_id_of, save_configured_claims
from xbook.memory.plans import Plan, Run, first_window, refuse_expired, save_plan
from xbook.memory.stance.classifier import METHOD_VERSION, shortfall, teach
from xbook.memory.stance.examples import read_examples
from xbook.memory.vectors import stored_model, vectors_for
from xbook.posts import MAX_ACCOUNTS
from xbook.sources.scans import FileScan, refuse_faults
from xbook.storage.database import Database
from xbook.storage.migrations import require_current_schema
from xbook.storage.store import Store

log = logging.getLogger(__name__)


def plan_edition(store: Store, config: Config, edition: date, run: Run) -> Plan:
    db, name = store.db, edition.isoformat()
    require_current_schema(db)
    if not run.refresh:
        refuse_expired(db, name)
    window = first_window(db, name) or window_of(edition, config.schedule)
    accounts = _accounts(db, name, window, config)
    _require_same_embedding(db, config.embedding.model)
    taught = {claim_id_of(claim): _classifier_for(db, claim, config.embedding.model) for claim in config.claims}
    classifiers = {claim_id: classifier_id for claim_id, classifier_id in taught.items() if classifier_id}
    plan = Plan(edition=name, window=window, config=config, accounts=accounts, classifiers=classifiers)
    with db.transaction():
        save_configured_claims(db, config.claims)
        save_plan(db, plan, run, publish_moment(edition, config.schedule))
    return plan


def _accounts(db: Database, edition: str, window: Window, config: Config) -> tuple[Account, ...]:
    overview = FileScan(db, edition, window, config).overview()
    refuse_faults(overview.faults)
    if config.target_accounts:
        return config.target_accounts
    if not overview.handles:
        raise InputError("The files hold no posts. Check --posts or source.files.")
    if len(overview.handles) > MAX_ACCOUNTS:
        raise InputError(
            f"The files hold {len(overview.handles):,} accounts, over the limit of {MAX_ACCOUNTS:,}. "
            "List the ones to follow in target_accounts."
        )
    return tuple(Account(handle=handle) for handle in overview.handles)


def _require_same_embedding(db: Database, model: str) -> None:
    stored = stored_model(db)
    if stored not in (None, model):
        raise XbookError(
            f"embedding.model is {model}, but the stored vectors are from {stored}. "
            "Run `xbook reindex` to rebuild them, or set it back."
        )
    embedder_for(model).fetch()
    db.execute("INSERT INTO settings (name, value) VALUES ('embedding_model', %s) ON CONFLICT DO NOTHING", [model])


def _classifier_for(db: Database, claim: Claim, model: str) -> str | None:
    """Teaches the claim once for each set of examples. Workers share no disk, so the result is stored."""
    if claim.examples and not Path(claim.examples).exists():
        log.warning("No stances on %r: its examples, %s, do not exist.", claim.text, claim.examples)
        return None
    examples = read_examples(Path(claim.examples)) if claim.examples else []
    if missing := shortfall(examples):
        log.warning("No stances on %r: it %s", claim.text, missing)
        return None
    classifier_id = hashlib.sha256(repr((METHOD_VERSION, model, claim.text, examples)).encode()).hexdigest()
    if not db.value("SELECT 1 FROM classifiers WHERE classifier_id = %s", [classifier_id]):
        weights = teach(claim.text, examples, partial(vectors_for, db, model)).to_bytes()
        db.execute("INSERT INTO classifiers VALUES (%s, %s) ON CONFLICT DO NOTHING", [classifier_id, weights])
    return classifier_id
