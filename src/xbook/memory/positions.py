"""Who stood where at the end of an edition's window, and who changed sides within it."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from xbook.book.snapshot import Debate, Position, Reversal
from xbook.config.calendar import Window
from xbook.language.passages import evidence_passage
from xbook.memory.claims import SECOND_LOOK
from xbook.memory.facts import observations
from xbook.memory.posts import load_posts
from xbook.memory.recall import Present
from xbook.memory.stance.intervals import Interval, Observation, derive_intervals
from xbook.storage.database import Database


def debates(db: Database, present: Present, post_ids: Collection[str]) -> list[Debate]:
    """The claims that `post_ids` take a side on, as they stood at the end of the window."""
    claims = db.rows(
        "SELECT claim_id, text, origin FROM claims JOIN standing_observations USING (claim_id) "
        "WHERE post_id = ANY(%s) GROUP BY claim_id ORDER BY count(*) DESC, claim_id",
        [list(post_ids)],
    )
    rows = db.rows(
        "SELECT * FROM standing_observations WHERE claim_id = ANY(%s) AND account_id = ANY(%s) AND posted_at < %s",
        [[claim.claim_id for claim in claims], list(present.handles), present.window.end],
    )
    confirmed = {(row.post_id, row.claim_id) for row in rows if is_confirmed(row)}
    held: dict[str, list[tuple[Interval, str]]] = defaultdict(list)
    reversals: dict[str, list[Reversal]] = defaultdict(list)
    for (account_id, claim_id), evidence in observations(rows).items():
        intervals, handle = derive_intervals(evidence), present.handles[account_id]
        held[claim_id] += [(interval, handle) for interval in intervals[-1:]]
        if _is_news(intervals, evidence, present.window):
            old, new = intervals[-2:]
            both = {(old.last_evidence_post_id, claim_id), (new.evidence_post_id, claim_id)}
            reversals[claim_id] += _reversal(db, handle, old, new, is_confirmed=both <= confirmed)
    found = (
        Debate(
            claim_id=claim.claim_id,
            text=claim.text,
            is_followed=claim.origin == "config",
            positions=_positions(db, held[claim.claim_id]),
            reversals=tuple(sorted(reversals[claim.claim_id], key=lambda reversal: reversal.handle.lower())),
        )
        for claim in claims
    )
    return [debate for debate in found if debate.positions]


def is_confirmed(observation: Any) -> bool:
    return bool(observation.source == "reviewer" or observation.judged_by.startswith(SECOND_LOOK))


def _is_news(intervals: list[Interval], evidence: list[Observation], window: Window) -> bool:
    """A reversal belongs to the edition whose posts made the evidence strong enough."""
    if len(intervals) < 2:
        return False
    before = derive_intervals(observed for observed in evidence if observed.posted_at < window.start)
    return len(before) < len(intervals) or before[-1].stance != intervals[-1].stance


def _reversal(db: Database, handle: str, old: Interval, new: Interval, *, is_confirmed: bool) -> list[Reversal]:
    ids = [old.last_evidence_post_id, new.evidence_post_id]
    posts = load_posts(db, ids)
    before, after = (evidence_passage(posts[post_id]) if post_id in posts else None for post_id in ids)
    if before is None or after is None:
        return []
    return [Reversal(handle=handle, stance=new.stance, before=before, after=after, is_confirmed=is_confirmed)]


def _positions(db: Database, held: list[tuple[Interval, str]]) -> tuple[Position, ...]:
    """The most recently stated first. One whose evidence has expired cannot be cited."""
    citable = load_posts(db, [interval.last_evidence_post_id for interval, _ in held])
    ordered = sorted(held, key=lambda entry: (entry[0].last_evidence_at, entry[1].lower()), reverse=True)
    return tuple(
        Position(handle=handle, stance=interval.stance, post_id=interval.last_evidence_post_id)
        for interval, handle in ordered
        if interval.last_evidence_post_id in citable
    )
