"""Reads editions' stored posts again, with today's model and claims. Their plans, outlines and books stay."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from xbook.agents.sorting import sort_posts
from xbook.book.snapshot import Fallback
from xbook.book.wording import counted
from xbook.config.accounts import Account
from xbook.config.settings import Config
from xbook.llm import Models, Role
from xbook.memory.claims import SECOND_LOOK, claim_id_of, configured_claims, observe_stances, save_configured_claims
from xbook.memory.facts import MEMORY_LOCK, claims_observed_in, derive_stances, observations
from xbook.memory.plans import load_plan
from xbook.memory.posts import load_posts
from xbook.memory.stance.intervals import derive_intervals
from xbook.memory.vectors import stored_model
from xbook.stages.analyze.again import read_again
from xbook.stages.plan import classifier_for
from xbook.stages.synthesize.claims import find_claims
from xbook.stages.synthesize.day import Day, load_day
from xbook.stages.synthesize.snapshot import posts_by_theme
from xbook.storage.store import Store
from xbook.upkeep.side_work import own_label

log = logging.getLogger(__name__)

_MODEL_OBSERVATIONS = """
SELECT row_id, post_id, claim_id, account_id, stance, judged_by, claims.text AS claim
FROM post_stances JOIN claims USING (claim_id)
WHERE post_id = ANY(%s) AND source = 'model' AND recorded_to IS NULL ORDER BY claim_id, posted_at, post_id
"""
_EVIDENCE = """
SELECT observed.*, claims.text AS claim FROM standing_observations observed JOIN claims USING (claim_id)
WHERE claim_id IN (SELECT coalesce(merged_into, claim_id) FROM claims WHERE claim_id = ANY(%s)) AND account_id = ANY(%s)
ORDER BY claim_id, posted_at, post_id
"""


@dataclass
class Reanalysis:
    labels: list[str] = field(default_factory=list)
    """What its model calls are accounted under."""
    unanswered: list[str] = field(default_factory=list)
    """The pieces whose older observations still stand, each with the reason."""
    superseded: int = 0
    added: int = 0


def reanalyze(store: Store, config: Config, editions: Sequence[str]) -> Reanalysis:
    run = _Run(store, config)
    try:
        for edition in editions:
            run.read(edition)
        if config.model.name and editions:
            run.look_at_changes_of_mind(editions[-1])
    finally:
        # Last, so that no query sees a change of model as a change of mind; but always, so that none is left stale.
        with store.db.transaction(lock=MEMORY_LOCK):
            derive_stances(store.db, claims_observed_in(store.db, run.post_ids))
    return run.finish()


class _Run:
    def __init__(self, store: Store, config: Config) -> None:
        self._store, self._db, self._outcome = store, store.db, Reanalysis()
        self._started = store.db.value("SELECT clock_timestamp()")
        # The stored vectors decide the embedding model, since only `xbook reindex` changes that.
        embedding = config.embedding.model_copy(update={"model": stored_model(store.db) or config.embedding.model})
        self._config = config.model_copy(update={"embedding": embedding})
        taught = {claim_id_of(claim): classifier_for(store.db, claim, embedding.model) for claim in config.claims}
        self._classifiers = {claim_id: classifier for claim_id, classifier in taught.items() if classifier}
        save_configured_claims(store.db, config)
        self._account_ids: set[int] = set()
        self.post_ids: set[str] = set()

    def read(self, edition: str) -> None:
        # This plan is never stored, so clearing a task later still works from the one that made the book.
        update = {"config": self._config, "classifiers": self._classifiers}
        day = load_day(self._db, load_plan(self._db, edition).model_copy(update=update))
        log.info("%s: reading %s again.", edition, counted(len(day.posts), "post"))
        self.post_ids |= day.posts.keys()
        self._account_ids |= set(day.account_ids.values())
        if not self._config.model.name:
            self._read_accounts(day, None)
            return
        with own_label(self._store, edition, "reanalyze") as label:
            self._outcome.labels.append(label)
            models, older = Models(self._store, self._config, label), self._model_observations(day)
            day = self._read_accounts(day, models)
            readings = (account.analysis.reading for account in day.accounts.values())
            fallbacks = [reading.fallback for reading in readings if reading and reading.fallback]
            fallbacks += find_claims(day, models, posts_by_theme(day))
            fallbacks += self._judge_leftovers(day, models, {row.row_id for row in older})
        self._outcome.unanswered += [f"{edition}: {entry.piece} ({entry.reason})" for entry in fallbacks]

    def look_at_changes_of_mind(self, edition: str) -> None:
        """One judge reads all of the evidence for each, outside the editions too."""
        rows = self._db.rows(_EVIDENCE, [claims_observed_in(self._db, self.post_ids), list(self._account_ids)])
        turned = {pair for pair, evidence in observations(rows).items() if len(derive_intervals(evidence)) > 1}
        with own_label(self._store, edition, "reanalyze") as label:
            self._outcome.labels.append(label)
            models = Models(self._store, self._config, label)
            judge = SECOND_LOOK + models.name_for("judge")
            unread = [row for row in rows if row.source != "reviewer" and row.judged_by != judge]
            doubted = [row for row in unread if (row.account_id, row.claim_id) in turned]
            if reason := self._judge(models, "judge", judge, doubted):
                self._outcome.unanswered.append(f"the second look at changes of mind ({reason})")

    def finish(self) -> Reanalysis:
        superseded, added = self._db.row(
            "SELECT count(*) FILTER (WHERE recorded_from < %(since)s AND recorded_to > %(since)s) AS superseded, "
            "count(*) FILTER (WHERE recorded_from > %(since)s AND recorded_to IS NULL) AS added "
            "FROM post_stances WHERE account_id = ANY(%(accounts)s)",
            {"since": self._started, "accounts": list(self._account_ids)},
        )
        return replace(self._outcome, superseded=superseded, added=added)

    def _read_accounts(self, day: Day, models: Models | None) -> Day:
        configured = day.plan.model_copy(update={"accounts": self._config.target_accounts})
        accounts = {}
        for handle, stored in day.accounts.items():
            account = configured.account(handle) or day.plan.account(handle) or Account(handle=handle)
            posts = [day.posts[post_id] for post_id in stored.post_ids if post_id in day.posts]
            accounts[handle] = read_again(self._db, day.plan, models, account, stored, posts)
        return replace(day, accounts=accounts)

    def _model_observations(self, day: Day) -> list[Any]:
        return self._db.rows(_MODEL_OBSERVATIONS, [list(day.posts)])

    def _judge_leftovers(self, day: Day, models: Models, older: Collection[int]) -> list[Fallback]:
        """Observations on claims that this model did not bring up. None is dropped without a new one in its place."""
        model, followed = models.name_for("synthesizer"), configured_claims(self._config.claims)
        left = [row for row in self._model_observations(day) if row.row_id in older and row.claim_id not in followed]
        reason = self._judge(
            models, "synthesizer", model, [row for row in left if (row.stance, row.judged_by) != ("none", model)]
        )
        return [Fallback(piece="some stances on earlier claims", reason=reason)] if reason else []

    def _judge(self, models: Models, role: Role, judged_by: str, rows: Sequence[Any]) -> str | None:
        """Judges each row's post on its claim again. Returns why, if some went unanswered."""
        posts, asked = load_posts(self._db, {row.post_id for row in rows}), defaultdict(list)
        for row in rows:
            asked[row.post_id].append(row.claim_id)
        found = sort_posts(models, role, list(posts.values()), {row.claim_id: row.claim for row in rows}, asked)
        answered = defaultdict(list)
        for row in rows:
            if row.post_id in found.verdicts.get(row.claim_id, ()):
                answered[row.claim_id, row.account_id].append(posts[row.post_id])
        for (claim_id, account_id), judged in answered.items():
            observe_stances(
                self._db,
                claim_id=claim_id,
                source="model",
                judged_by=judged_by,
                account_id=account_id,
                posts=judged,
                found=found.verdicts[claim_id],
                afresh=True,
            )
        return found.failure.reason if found.failure else None
