"""Turns one account's observations on one claim into the intervals over which it held each side."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from xbook.posts import Side

REVERSAL_EVIDENCE = 5.0


@dataclass(frozen=True)
class Observation:
    post_id: str
    posted_at: datetime
    stance: Side
    confidence: float
    text_key: str = ""


@dataclass(frozen=True)
class Interval:
    stance: Side
    valid_from: datetime
    valid_to: datetime | None
    evidence_post_id: str
    last_evidence_post_id: str
    last_evidence_at: datetime


def derive_intervals(observations: Iterable[Observation]) -> list[Interval]:
    ordered = sorted(set(observations), key=lambda o: (o.posted_at, len(o.post_id), o.post_id, o.stance))
    runs = [list(run) for _, run in groupby(ordered, key=lambda o: o.stance)]
    strong = [run for run in runs if _evidence(run) >= REVERSAL_EVIDENCE]
    strong = strong or sorted(runs, key=_evidence)[-1:]
    views = [[o for run in same for o in run] for _, same in groupby(strong, key=lambda run: run[0].stance)]
    ends = [*(view[0].posted_at for view in views[1:]), None]
    return [
        Interval(
            view[0].stance, view[0].posted_at, end, view[0].post_id, view[-1].post_id, view[-1].posted_at
        )
        for view, end in zip(views, ends, strict=False)
        if view[0].posted_at != end
    ]


def _evidence(run: Sequence[Observation]) -> float:
    return sum(math.log(o.confidence / max(1 - o.confidence, 0.01)) for o in run if o.confidence > 0.5)
