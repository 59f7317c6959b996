"""Has one judge read both sides of a change of mind, so that a change of model cannot pass for one."""

from xbook.agents.showing import fallback
from xbook.agents.sorting import NO_POSITION, record_verdicts, sort_posts
from xbook.book.snapshot import Fallback
from xbook.llm.models import Models
from xbook.memory.claims import SECOND_LOOK
from xbook.memory.facts import claims_observed_in, observations
from xbook.memory.posts import load_posts
from xbook.memory.stance.intervals import Observation, derive_intervals
from xbook.stages.synthesize.day import Day

_WITHHELD = "withheld for want of a second look"


def look_again(day: Day, models: Models) -> list[Fallback]:
    """For each account that seems to have changed sides, the judge's observations replace the others."""
    db, judge = day.db, SECOND_LOOK + models.name_for("judge")
    rows = db.rows(
        "SELECT observed.*, claims.text AS claim FROM standing_observations observed JOIN claims USING (claim_id) "
        "WHERE claim_id = ANY(%s) AND account_id = ANY(%s) ORDER BY claim_id, posted_at, post_id",
        [claims_observed_in(db, day.posts), list(day.account_ids.values())],
    )
    turned = {pair for pair, evidence in observations(rows).items() if _turns_today(day, evidence)}
    # A withheld stance no longer shows as a turn, but still waits for its look.
    waiting = db.rows(
        "SELECT observed.*, claims.text AS claim FROM ranked_observations observed JOIN claims USING (claim_id) "
        "WHERE post_id = ANY(%s) AND judged_by = %s AND recorded_to IS NULL",
        [list(day.posts), _WITHHELD],
    )
    turned |= {(row.account_id, row.claim_id) for row in waiting}
    fallbacks = []
    for account_id, claim_id in sorted(turned, key=lambda pair: (day.present.handles[pair[0]], pair[1])):
        own = [row for row in (*rows, *waiting) if (row.account_id, row.claim_id) == (account_id, claim_id)]
        posts = load_posts(db, [row.post_id for row in own if row.source != "reviewer"])
        claims = {claim_id: own[0].claim}
        found = sort_posts(models, "judge", list(posts.values()), claims, dict.fromkeys(posts, claims))
        authors = {post.handle: account_id for post in posts.values()}
        record_verdicts(db, found.verdicts, posts, authors, judge)
        if found.failure:
            withheld = {post_id: NO_POSITION for post_id in posts if post_id in day.posts}
            record_verdicts(db, {claim_id: withheld}, posts, authors, _WITHHELD)
            piece = f"the second look at @{day.present.handles[account_id]}, whose new stance is withheld"
            fallbacks.append(fallback(piece, found.failure))
    return fallbacks


def _turns_today(day: Day, evidence: list[Observation]) -> bool:
    without_today = derive_intervals(observed for observed in evidence if observed.post_id not in day.posts)
    now = derive_intervals(evidence)
    return len(now) > 1 and (len(now) > len(without_today) or now[-1].stance != without_today[-1].stance)
