"""Each scout reads the same dossier for one kind of news. None sees another's proposals, the store or a model."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from xbook.book.credits import spelled
from xbook.book.snapshot import Debate, Story
from xbook.book.wording import series

_MOST_INTERESTS_NAMED = 3
_NEWCOMER_PRIORITY, _RETURN_PRIORITY, _NEW_PRIORITY = 0.15, 0.5, 0.6


@dataclass(frozen=True)
class Lead:
    """A story that could carry a chapter."""

    story: Story
    post_ids: tuple[str, ...]
    interests: Mapping[str, Sequence[str]]
    """By account, those of its themes_of_interest that the story meets."""
    repeats: float
    """The share of its posts that say again what a story in the last two books said."""
    swell: float | None
    """If it is surging, its posts as a multiple of the past week's daily mean."""


@dataclass(frozen=True)
class Dossier:
    leads: tuple[Lead, ...]
    debates: tuple[Debate, ...]
    has_history: bool


@dataclass(frozen=True)
class Proposal:
    title: str
    priority: float
    """From 0 to 1."""
    reasoning: str
    """A clause that follows "because". The chapter's opening gives the counts, so this does not repeat them."""
    evidence: tuple[str, ...]
    """Post ids."""


Scout = Callable[[Dossier], Iterable[Proposal]]


def surging(dossier: Dossier) -> Iterator[Proposal]:
    for lead in dossier.leads:
        if lead.swell:
            yield _for(lead, 1 - 1 / lead.swell, _growth(lead.swell))


def _growth(swell: float) -> str:
    if swell < 2:
        return "it is gathering pace"
    if swell < 4:
        return f"talk of it has {'doubled' if swell < 3 else 'tripled'}"
    return f"it drew {spelled(int(swell))} times its usual attention" if swell < 10 else "it rose from almost nothing"


def disputed(dossier: Dossier) -> Iterator[Proposal]:
    for debate in dossier.debates:
        if debate.is_disputed:
            sides = Counter(position.stance for position in debate.positions)
            yield Proposal(
                title=debate.text,
                priority=0.5 + min(sides.values()) / sides.total(),
                reasoning=f"it splits the accounts, {spelled(max(sides.values()))} to {spelled(min(sides.values()))}",
                evidence=tuple(position.post_id for position in debate.positions),
            )


def changed(dossier: Dossier) -> Iterator[Proposal]:
    for debate in dossier.debates:
        if turns := tuple(reversal.after.post_id for reversal in debate.reversals):
            # The post that turned may be in no story, so the claim's other posts help to place it.
            evidence = (*turns, *(position.post_id for position in debate.positions))
            yield Proposal(debate.text, 1, f"{spelled(len(turns), 'account')} changed sides", evidence)
    for lead in dossier.leads:
        history = lead.story.history
        if history.trend == "returning":
            yield _for(lead, _RETURN_PRIORITY, f"it has resurfaced after {spelled(history.days_away, 'day')}")
        elif joined := len(history.joined):
            reasoning = f"it has spread to {spelled(joined)} more accounts" if joined > 1 else "it has a new voice"
            yield _for(lead, min(_RETURN_PRIORITY, _NEWCOMER_PRIORITY * joined), reasoning)


def followed(dossier: Dossier) -> Iterator[Proposal]:
    """At most half the highest priority, since theme rank has already counted the reader's interests once."""
    for lead in dossier.leads:
        if met := sorted({interest for interests in lead.interests.values() for interest in interests}):
            share = len(lead.interests) / lead.story.accounts
            yield _for(lead, share / 2, f"you follow {series(met[:_MOST_INTERESTS_NAMED])}")
    for debate in dossier.debates:
        if debate.is_followed:
            evidence = tuple(position.post_id for position in debate.positions)
            yield Proposal(debate.text, 0.5, "it bears on a claim that you follow", evidence)


def new(dossier: Dossier) -> Iterator[Proposal]:
    for lead in dossier.leads:
        if lead.story.history.trend == "new":
            voices = lead.story.accounts
            reasoning = (
                f"{spelled(voices)} accounts are on it from its first day" if voices > 2 else "it is a fresh subject"
            )
            yield _for(lead, _NEW_PRIORITY, reasoning)


def _for(lead: Lead, priority: float, reasoning: str) -> Proposal:
    return Proposal(lead.story.name, priority, reasoning, lead.post_ids)


SCOUTS: dict[str, Scout] = {scout.__name__: scout for scout in (surging, disputed, changed, followed, new)}
