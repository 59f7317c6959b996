"""What an edition remembers. Nothing here reads a post dated after its window."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from xbook.book.snapshot import Debate, History, Position, QuietStory, Reversal, Trend
from xbook.config.calendar import DAY, Window
from xbook.language.passages import evidence_passage
from xbook.memory.claims import SECOND_LOOK
from xbook.memory.facts import observations
from xbook.memory.posts import load_posts
from xbook.memory.stance.intervals import Interval, Observation, derive_intervals
from xbook.storage.database import Database

WEEK = 7

# For a single day, a story's posts may just have gone to a neighbouring theme.
_PAUSE_DAYS = 2
# A change of volume is worth a word only where it is large both as a share and as a count.
_TREND_RATIO, _TREND_POSTS = 1.5, 3
_QUIET_AFTER_POSTS, _QUIET_AFTER_ACCOUNTS, _MOST_QUIET = 4, 3, 3


@dataclass(frozen=True)
class Present:
    """The edition that does the remembering."""

    edition: str
    window: Window
    handles: Mapping[int, str]
    """Of its accounts, by id."""
    fully_read: Collection[int]

    @property
    def day(self) -> date:
        return date.fromisoformat(self.edition)


def story_histories(db: Database, present: Present, today: Mapping[int, list[int]]) -> dict[int, History]:
    """`today` gives each theme's posts, as the ids of their accounts."""
    recorded = db.column(
        "SELECT edition::date FROM editions WHERE themed_posts IS NOT NULL AND edition >= %s AND edition < %s",
        [str(present.day - timedelta(days=WEEK)), present.edition],
    )
    earlier: dict[int, dict[date, Any]] = defaultdict(dict)
    for row in db.rows(
        "SELECT theme_id, edition::date AS day, count(*) AS posts, array_agg(DISTINCT account_id) AS accounts "
        "FROM post_themes WHERE theme_id = ANY(%s) AND edition < %s AND recorded_to IS NULL GROUP BY 1, 2",
        [list(today), present.edition],
    ):
        earlier[row.theme_id][row.day] = row
    followed_before = set(
        db.column(
            "SELECT account_id FROM analyses WHERE edition = ANY(%s) AND status IN ('ok', 'quiet')",
            [[str(day) for day in recorded]],
        )
    )
    return {
        theme_id: _history(present, authors, earlier[theme_id], recorded, followed_before)
        for theme_id, authors in today.items()
    }


def _history(
    present: Present,
    authors: list[int],
    earlier: Mapping[date, Any],
    recorded: list[date],
    followed: set[int],
) -> History:
    yesterday = present.day - DAY
    if yesterday not in recorded:
        return History()
    if not earlier:
        return History(trend="new")
    if yesterday not in earlier:
        away = (yesterday - max(earlier)).days
        # A day with no edition may have had posts, so it is not called a pause.
        unseen = any(yesterday - back * DAY not in recorded for back in range(min(away, WEEK)))
        return History() if unseen or away < _PAUSE_DAYS else History(trend="returning", days_away=away)
    running = 2
    while present.day - running * DAY in earlier:
        running += 1
    usual = sum(earlier[day].posts for day in recorded if day in earlier) / len(recorded)
    before = {account for row in earlier.values() for account in row.accounts}
    joined = [account for account in dict.fromkeys(authors) if account in followed and account not in before]
    return History(
        trend=_trend(len(authors), usual),
        days_running=running,
        is_busiest=len(authors) > max(row.posts for row in earlier.values()),
        usual_posts=round(usual, 2),
        usual_days=len(recorded),
        joined=tuple(present.handles[account] for account in joined),
    )


def _trend(posts: int, usual: float) -> Trend:
    if posts >= max(usual * _TREND_RATIO, usual + _TREND_POSTS):
        return "growing"
    return "fading" if posts <= min(usual / _TREND_RATIO, usual - _TREND_POSTS) else "steady"


def gone_quiet(db: Database, present: Present, active: Collection[int]) -> list[QuietStory]:
    """Yesterday's stories with no post today, where everyone who carried them was read again."""
    rows = db.rows(
        "SELECT theme_id, name, count(*) AS posts, array_agg(DISTINCT account_id) AS accounts "
        "FROM post_themes JOIN theme_days USING (edition, theme_id) "
        "WHERE edition = %s AND recorded_to IS NULL AND theme_id <> ALL(%s) AND name <> '' "
        "GROUP BY theme_id, name ORDER BY posts DESC, theme_id",
        [str(present.day - DAY), list(active)],
    )
    return [
        QuietStory(theme_id=row.theme_id, name=row.name, posts_before=row.posts)
        for row in rows
        if row.posts >= _QUIET_AFTER_POSTS
        and len(row.accounts) >= _QUIET_AFTER_ACCOUNTS
        and all(account in present.fully_read for account in row.accounts)
    ][:_MOST_QUIET]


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
