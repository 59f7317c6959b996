"""Hears the scouts in parallel. The manager then merges their proposals by story, and ranks the stories."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from threading import Thread

from xbook.book.credits import spelled
from xbook.book.edition import THEME_RANK, Suggestion
from xbook.config.committee import USUAL_WEIGHT, Committee
from xbook.stages.synthesize.scouts import SCOUTS, Dossier, Lead, Proposal, Scout

# One proposal of the highest priority, at the usual weight, raises a story's theme rank by this share.
_LIFT = 0.3
_STALE_REPEATS, _STALE_FACTOR = 0.5, 0.5
_BRINGERS_OF_NEWS = {"surging", "changed", "new"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Decision:
    factor: float
    """What the story's theme rank is multiplied by."""
    suggestions: tuple[Suggestion, ...]


def convene(dossier: Dossier, settings: Committee, scouts: Mapping[str, Scout] = SCOUTS) -> dict[int, Decision]:
    """By theme, for every lead."""
    weights: dict[str, float] = settings.weights.model_dump()
    called = {name: scout for name, scout in scouts.items() if weights[name]}
    heard = _hear(dossier, called, settings.timeout_seconds)
    if called and not heard:
        return {lead.story.theme_id: Decision(1, (_by_rank(lead, dossier),)) for lead in dossier.leads}
    cases = _merged(dossier, heard)
    return {lead.story.theme_id: _decide(lead, cases[lead.story.theme_id], weights, dossier) for lead in dossier.leads}


def _hear(dossier: Dossier, scouts: Mapping[str, Scout], timeout: float) -> dict[str, list[Proposal]]:
    """In the scouts' order, however they finish."""

    def send(scout: Scout, report: Future[list[Proposal]]) -> None:
        try:
            report.set_result(list(scout(dossier)))
        except Exception as error:
            report.set_exception(error)

    reports = {name: Future[list[Proposal]]() for name in scouts}
    for name, scout in scouts.items():
        # Not a pool, whose threads are joined at exit: a scout that hangs would keep the task alive.
        Thread(target=send, args=(scout, reports[name]), name=f"scout {name}", daemon=True).start()
    done, _ = wait(reports.values(), timeout)
    heard = {}
    for name, report in reports.items():
        if report not in done:
            log.warning("The %s scout passed committee.timeout_seconds, so its proposals are left out.", name)
        elif error := report.exception():
            log.warning("The %s scout failed, so its proposals are left out: %r", name, error)
        else:
            heard[name] = report.result()
    return heard


def _merged(dossier: Dossier, heard: Mapping[str, list[Proposal]]) -> dict[int, dict[str, Proposal]]:
    """By theme, each scout's best proposal. Whatever its title, one is for the story with most of its evidence."""
    homes = {post_id: lead.story.theme_id for lead in dossier.leads for post_id in lead.post_ids}
    cases: dict[int, dict[str, Proposal]] = defaultdict(dict)
    for name, proposals in heard.items():
        for proposal in sorted(proposals, key=lambda proposal: -proposal.priority):
            for theme_id, _ in Counter(homes[post] for post in proposal.evidence if post in homes).most_common(1):
                cases[theme_id].setdefault(name, proposal)
    return cases


def _decide(lead: Lead, case: Mapping[str, Proposal], weights: Mapping[str, float], dossier: Dossier) -> Decision:
    # With no earlier edition three scouts are blind. The other two then move a story only by a weight set above usual.
    unheeded = 0 if dossier.has_history else USUAL_WEIGHT
    support = sum(max(0, weights[name] - unheeded) * proposal.priority for name, proposal in case.items())
    is_stale = lead.repeats >= _STALE_REPEATS and not _BRINGERS_OF_NEWS.intersection(case)
    backers = sorted(case, key=lambda name: -weights[name] * case[name].priority)
    suggestions = tuple(Suggestion(scout=name, reasoning=case[name].reasoning) for name in backers)
    factor = (1 + _LIFT * support) * (_STALE_FACTOR if is_stale else 1)
    return Decision(factor, suggestions or (_by_rank(lead, dossier),))


def _by_rank(lead: Lead, dossier: Dossier) -> Suggestion:
    story, voices = lead.story, spelled(lead.story.accounts, "account")
    others = [other.story for other in dossier.leads if other is not lead]
    reasons = {
        "one account had much to say on a thin day": story.accounts == 1,
        f"{voices} are still on it, if with little that is new": lead.repeats >= _STALE_REPEATS,
        "no other story drew as many voices": all(story.accounts > other.accounts for other in others),
        "no other story drew as many posts": all(story.posts > other.posts for other in others),
        f"{voices} have yet to let it go": story.history.trend == "fading",
        f"it still holds the attention of {voices}": story.history.trend == "running",
        "its voices kept coming back to it": story.posts >= 3 * story.accounts,
        f"{voices} took it up": True,
    }
    return Suggestion(scout=THEME_RANK, reasoning=next(reason for reason, holds in reasons.items() if holds))
