"""Turns one account's observations on one claim into the intervals over which it held each side.

Evidence is a running total of log-odds, up for one side and down for the other. A view is established
once the total has moved REVERSAL_EVIDENCE its way, and it begins where the total turned. A change of mind
takes two established views, so a stray observation cannot make one, at the start or anywhere else.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from xbook.posts import Side

REVERSAL_EVIDENCE = 6.0
"""Three posts at a confidence of 0.9, five at 0.8, or one that is certain."""

_OPPOSITE: dict[Side, Side] = {"for": "against", "against": "for"}


@dataclass(frozen=True)
class Observation:
    post_id: str
    posted_at: datetime
    stance: Side
    confidence: float
    """The chance that the stance is right. At 0.5 or less, it is no evidence."""
    text_key: str = ""
    """Equal for posts with the same words, and empty where that is not known."""


@dataclass(frozen=True)
class Interval:
    stance: Side
    valid_from: datetime
    valid_to: datetime | None
    evidence_post_id: str
    last_evidence_post_id: str
    last_evidence_at: datetime


@dataclass(frozen=True)
class _Moment:
    """All that was posted at one instant. No interval can begin inside it, so none is ever empty."""

    observations: Sequence[Observation]
    evidence_for: int

    def evidence(self, side: Side) -> int:
        return self.evidence_for if side == "for" else -self.evidence_for

    def on(self, side: Side) -> list[Observation]:
        return [observation for observation in self.observations if observation.stance == side]


def derive_intervals(observations: Iterable[Observation]) -> list[Interval]:
    """Oldest first, each ending where the next begins. Order and repeats in the input do not matter."""
    moments = _moments([o for o in _one_per_post(observations) if o.confidence > 0.5])
    if not moments:
        return []
    views = _established_views(moments) or [(_leaning(moments), 0)]
    # What preceded the first view was too weak to be a view of its own.
    starts = [0, *(start for _, start in views[1:]), len(moments)]
    held = [
        [observation for moment in moments[start:end] for observation in moment.on(side)]
        for (side, _), start, end in zip(views, starts, starts[1:], strict=False)
    ]
    ends = [*(posts[0].posted_at for posts in held[1:]), None]
    return [_interval(posts[0], posts[-1], end) for posts, end in zip(held, ends, strict=True)]


def _interval(first: Observation, last: Observation, end: datetime | None) -> Interval:
    return Interval(first.stance, first.posted_at, end, first.post_id, last.post_id, last.posted_at)


def _one_per_post(observations: Iterable[Observation]) -> list[Observation]:
    """In post order. Where a post was judged twice, the more confident judgement stands."""
    ranked = sorted(observations, key=lambda o: (o.confidence, o.stance, o.posted_at, o.text_key))
    best = {observation.post_id: observation for observation in ranked}
    return sorted(best.values(), key=lambda o: (o.posted_at, len(o.post_id), o.post_id))


def _moments(ordered: Sequence[Observation]) -> list[_Moment]:
    moments, said = [], set[tuple[str, Side]]()
    for _, group in groupby(ordered, key=lambda observation: observation.posted_at):
        together, evidence_for = list(group), 0
        for observation in together:
            words = observation.text_key, observation.stance
            if not observation.text_key or words not in said:
                evidence_for += _weight(observation.confidence) * (1 if observation.stance == "for" else -1)
            said.add(words)
        moments.append(_Moment(together, evidence_for))
    return moments


def _weight(confidence: float) -> int:
    """Log-odds in thousandths, so that sums are exact and equal evidence cancels."""
    log_odds = math.log(confidence / (1 - confidence)) if confidence < 1 else math.inf
    return round(1000 * min(log_odds, REVERSAL_EVIDENCE))


def _established_views(moments: Sequence[_Moment]) -> list[tuple[Side, int]]:
    """Each view's side, and the moment at which its evidence began to build."""
    views: list[tuple[Side, int]] = []
    # For each side that could take over: its lead since it was last behind, and when that lead began.
    challengers: dict[Side, tuple[int, int]] = dict.fromkeys(_OPPOSITE, (0, 0))
    for index, moment in enumerate(moments):
        for side, (lead, start) in list(challengers.items()):
            lead += moment.evidence(side)
            if lead >= _weight(1):
                views.append((side, start))
                challengers = {_OPPOSITE[side]: (0, index + 1)}
                break
            challengers[side] = (lead, start) if lead > 0 else (0, index + 1)
    return views


def _leaning(moments: Sequence[_Moment]) -> Side:
    """The side with more evidence; on a tie, the one seen first."""
    first = moments[0].observations[0].stance
    return first if sum(moment.evidence(first) for moment in moments) >= 0 else _OPPOSITE[first]
