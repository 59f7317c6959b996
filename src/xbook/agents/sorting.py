"""Has a model sort accounts' own posts into for, against or no position."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from xbook.agents.precedents import with_precedents
from xbook.agents.showing import Shown
from xbook.llm.models import Models
from xbook.llm.request import Request, Role, Unanswered
from xbook.memory.claims import Verdict, observe_stances
from xbook.posts import Post, Side
from xbook.storage.database import Database

# An implied stance gives an account a position, but takes many more posts to reverse one.
CONFIDENCE = {"stated": 0.93, "implied": 0.75}
NO_POSITION: Verdict = ("none", 0.9)

_POSTS_A_CALL = 60


class Taken(BaseModel):
    claim: str
    stance: Side
    clarity: Literal["stated", "implied"]


class SortedPost(BaseModel):
    id: str
    stances: list[Taken]


class Sorting(BaseModel):
    posts: list[SortedPost]


@dataclass(frozen=True)
class Sorted:
    verdicts: dict[str, dict[str, Verdict]]
    """By claim id, then post id. A post that was not answered for has none."""
    failure: Unanswered | None
    """Why some post has none. A cause that may pass goes first, so that a rerun asks again."""


def sort_posts(
    models: Models, role: Role, posts: Sequence[Post], claims: Mapping[str, str], asked: Mapping[str, Collection[str]]
) -> Sorted:
    """`claims` gives texts by claim id, and `asked` the claims to judge each post on. Authors are not shown."""
    shown = Shown(posts)
    aliases = {claim_id: f"c{number}" for number, claim_id in enumerate(claims, start=1)}

    def request_for(batch: Sequence[str]) -> Request:
        wanted = {alias: [aliases[claim_id] for claim_id in asked[shown.aliases[alias]]] for alias in batch}
        used = {claim for listed in wanted.values() for claim in listed}
        request = Request(
            prompt="stances",
            post_ids=shown.post_ids(batch),
            task={"claims": {alias: claims[claim_id] for claim_id, alias in aliases.items() if alias in used}},
            material=[shown.item(alias, authors=False, claims=wanted[alias]) for alias in batch],
        )
        return with_precedents(request, models, {key: alias for key, alias in aliases.items() if alias in used})

    def answers_in(reply: Sorting) -> dict[str, list[Taken]]:
        return {entry.id: entry.stances for entry in reply.posts}

    answered, unanswered = models.ask_for_each(role, shown.posts, request_for, Sorting, answers_in, most=_POSTS_A_CALL)
    verdicts: dict[str, dict[str, Verdict]] = defaultdict(dict)
    for alias, taken in answered.items():
        for claim_id in asked[shown.aliases[alias]]:
            verdicts[claim_id][shown.aliases[alias]] = verdict_on(aliases[claim_id], taken)
    return Sorted(dict(verdicts), max(unanswered.values(), key=lambda failure: failure.may_pass, default=None))


def verdict_on(claim: str, taken: Iterable[Taken]) -> Verdict:
    """A reply that takes both sides takes neither."""
    sides = {entry.stance: CONFIDENCE[entry.clarity] for entry in taken if entry.claim == claim}
    return next(iter(sides.items())) if len(sides) == 1 else NO_POSITION


def record_verdicts(
    db: Database,
    verdicts: Mapping[str, Mapping[str, Verdict]],
    posts: Mapping[str, Post],
    account_ids: Mapping[str, int],
    judged_by: str,
) -> None:
    """A verdict of no position is stored too, since it overrules a classifier that saw one."""
    for claim_id, found in verdicts.items():
        by_account: dict[int, list[Post]] = defaultdict(list)
        for post_id in found:
            by_account[account_ids[posts[post_id].handle]].append(posts[post_id])
        for account_id, judged in sorted(by_account.items()):
            observe_stances(
                db,
                claim_id=claim_id,
                source="model",
                judged_by=judged_by,
                account_id=account_id,
                posts=judged,
                found=found,
            )
