"""Has one judge read both sides of a change of mind, so that a change of model cannot pass for one."""

from xbook.agents.sorting import record_verdicts, sort_posts
from xbook.book.snapshot import Fallback
from xbook.llm.models import Models
from xbook.memory.claims import SECOND_LOOK
from xbook.memory.facts import claims_observed_in, observations
from xbook.memory.posts import load_posts
from xbook.memory.stance.intervals import Observation, derive_intervals
from xbook.stages.synthesize.day import Day


def look_again(day: Day, models: Models) -> list[Fallback]:
    """For each account that seems to have changed sides, the judge's observations replace the others."""
    db, judge = day.db, SECOND_LOOK + models.name_for("judge")
    rows = db.rows(
        "SELECT observed.*, claims.text AS claim FROM standing_observations observed JOIN claims USING (claim_id) "
        "WHERE claim_id = ANY(%s) AND account_id = ANY(%s) ORDER BY claim_id, posted_at, post_id",
        [claims_observed_in(db, day.posts), list(day.account_ids.values())],
    )
    turned = {pair for pair, evidence in observations(rows).items() if _turns_today(day, evidence)}
    fallbacks = []
    for account_id, claim_id in sorted(turned, key=lambda pair: (day.present.handles[pair[0]], pair[1])):
        own = [row for row in rows if (row.account_id, row.claim_id) == (account_id, claim_id)]
        posts = load_posts(db, [row.post_id for row in own if row.source != "reviewer" and row.judged_by != judge])
        claims = {claim_id: own[0].claim}
        found = sort_posts(models, "judge", list(posts.values()), claims, dict.fromkeys(posts, claims))
        record_verdicts(db, found.verdicts, posts, {post.handle: account_id for post in posts.values()}, judge)
        if found.unanswered:
            piece = f"the second look at @{day.present.handles[account_id]}"
            reason = next(iter(found.unanswered.values()))
            fallbacks.append(Fallback(piece=piece, reason=reason, may_pass=models.was_interrupted))
    return fallbacks


def _turns_today(day: Day, evidence: list[Observation]) -> bool:
    without_today = derive_intervals(observed for observed in evidence if observed.post_id not in day.posts)
    return len(derive_intervals(evidence)) > max(1, len(without_today))
