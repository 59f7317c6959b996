"""memory_tool. Its writing actions only add observations, and code derives the intervals again."""

from typing import Literal

from langchain_core.tools import BaseTool
from pydantic import Field

from xbook.agents.sorting import CONFIDENCE
from xbook.errors import InputError
from xbook.memory.claims import Source, observe_stances
from xbook.memory.facts import MEMORY_LOCK, derive_stances
from xbook.memory.sensitive import from_x_api, withheld_claims
from xbook.posts import PostId, Side
from xbook.tools.desk import Desk
from xbook.tools.face import as_tool, needed
from xbook.tools.memory_queries import Question, claim_id_named, query_memory
from xbook.tools.reply import Reply
from xbook.upkeep.consolidation import consolidate

_READING = (
    "The memory of who held which position, and when. query(about): themes lists the stories; stances says who is "
    "for or against each claim; stance_history adds earlier positions, changes of mind first; disagreements(theme); "
    "account_on_theme(handle, theme); quotable_posts(theme); facts(handle) lists an account's edges."
)
_WRITING = (
    " store(post_id, claim, stance) records your reading of a post. update_validity(post_id, claim, stance) records "
    "a reviewer's correction of one, from which the account's intervals follow; dates cannot be set. consolidate "
    "merges duplicate themes and claims, if that is due."
)
_STANDING = """
SELECT stance, source, judged_by FROM ranked_observations
WHERE post_id = %s AND claim_id = %s AND recorded_to IS NULL ORDER BY rank DESC
"""
_MERGED = """
SELECT (SELECT count(merged_into) FROM themes) AS themes, (SELECT count(merged_into) FROM claims) AS claims
"""


class ReadMemory(Question):
    action: Literal["query"]


class AnyMemory(Question):
    action: Literal["store", "query", "update_validity", "consolidate"]
    post_id: PostId | None = Field(None, description="The post that shows the stance.")
    stance: Side | Literal["none"] | None = None
    clarity: Literal["stated", "implied"] = Field("stated", description="For store.")


def memory_tool(desk: Desk, *, read_only: bool = True) -> BaseTool:
    if read_only:
        return as_tool(desk, "memory_tool", _READING, ReadMemory, lambda call: query_memory(desk, call))
    return as_tool(desk, "memory_tool", _READING + _WRITING, AnyMemory, lambda call: _act(desk, call))


def _act(desk: Desk, call: AnyMemory) -> Reply:
    match call.action:
        case "query":
            return query_memory(desk, call)
        case "store":
            return _observe(desk, call, "model", desk.agent, CONFIDENCE[call.clarity])
        case "update_validity":
            if not desk.reviewer:
                raise InputError("Only a reviewer corrects a stance, and these tools have none. Use store.")
            return _observe(desk, call, "reviewer", desk.reviewer, 1.0)
        case "consolidate":
            return _consolidate(desk)


def _observe(desk: Desk, call: AnyMemory, source: Source, judge: str, confidence: float) -> Reply:
    db, post = desk.store.db, desk.post(needed(call.post_id, "post_id"))
    claim_id, stance = claim_id_named(desk, needed(call.claim, "claim")), needed(call.stance, "stance")
    if not post.text:
        raise InputError(f"{call.post_id} holds no words of @{post.handle}'s own. Give a post that the account wrote.")
    if claim_id in withheld_claims(db) and from_x_api(db, [post.post_id]):
        raise InputError("That claim is sensitive, so no stance on it is stored for a post from X. Leave it unjudged.")
    with db.transaction(lock=MEMORY_LOCK):
        observe_stances(
            db,
            claim_id=claim_id,
            source=source,
            judged_by=judge,
            account_id=db.value("SELECT account_id FROM posts WHERE post_id = %s", [post.post_id]),
            posts=[post],
            found={post.post_id: (stance, confidence)},
        )
        derive_stances(db, [claim_id])
        standing = db.row(_STANDING, [post.post_id, claim_id])
    outcome = "Recorded."
    if (standing.source, standing.judged_by) != (source, judge):
        outcome = f"It changes nothing: {standing.stance!r} ({standing.judged_by}) outranks it. Ask a reviewer."
    history = Question(about="stance_history", handle=post.handle, claim=claim_id)
    return query_memory(desk, history, f"{outcome} These are the account's intervals now.")


def _consolidate(desk: Desk) -> Reply:
    before = desk.store.db.row(_MERGED)
    consolidate(desk.store, desk.config)
    themes, claims = (now - then for now, then in zip(desk.store.db.row(_MERGED), before, strict=True))
    note = f"It runs {desk.config.memory.consolidation_frequency}, and merges nothing until it is due."
    return Reply(desk, note).add({"themes_merged": themes, "claims_merged": claims})
