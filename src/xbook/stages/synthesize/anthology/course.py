"""Counts how a story began, turned and stands, from all its posts."""

from collections import Counter
from collections.abc import Collection
from datetime import date, timedelta

from xbook.book.arcs import Arc, Beginning, Ending, Stretch
from xbook.config.calendar import DAY, days_of
from xbook.memory.nearness import posts_between
from xbook.memory.storylines import Appearance, Storyline, was_read
from xbook.stages.synthesize.anthology.period import Period

# A story has begun, or ended, only where memory shows this many days without it, on which its voices were read.
_SILENCE_DAYS = 3
_STILL_TOLD_POSTS = 2
_TOUCHES_THE_SUBJECT = 0.42
_LOOK_BACK = timedelta(days=7)


def arc_of(period: Period, story: Storyline) -> Arc:
    days, voices = Counter(post.day for post in story.posts), Counter(post.account_id for post in story.posts)
    (peak, peak_posts), (leader, leader_posts) = days.most_common(1)[0], voices.most_common(1)[0]
    first, last = story.posts[0], story.posts[-1]
    silent_days = sum(day > last.day and share == 1 for day, share in period.days.items())
    return Arc(
        first=first.day,
        last=last.day,
        days=len(days),
        peak=peak if _has_one_top(days.values()) else None,
        peak_posts=peak_posts,
        leader=period.handles[leader] if _has_one_top(voices.values()) else None,
        leader_posts=leader_posts,
        opener=period.handles[first.account_id],
        beginning=_beginning(period, story, leader),
        ending=_ending(period, story, leader, silent_days),
        silent_days=silent_days,
    )


def _has_one_top(counts: Collection[int]) -> bool:
    return list(counts).count(max(counts)) == 1


def stretch_of(
    period: Period, story: Storyline, first: date, last: date, subject: str, before: Stretch | None
) -> Stretch:
    posts = [post for post in story.posts if first <= post.day <= last]
    covered = sum(share for day, share in period.days.items() if first <= day <= last)
    return Stretch(
        first=first,
        last=last,
        posts=len(posts),
        accounts=len({post.account_id for post in posts}),
        daily=round(len(posts) / covered, 2) if covered >= 1 else None,
        daily_before=before.daily if before else None,
        subject=subject,
        joined=tuple(period.handles[account] for account in _newcomers(period, story, posts)) if before else (),
    )


def _newcomers(period: Period, story: Storyline, posts: list[Appearance]) -> list[int]:
    start = posts[0]
    earlier = {post.account_id for post in story.posts if post.day < start.day}
    read_before = {
        entry.account_id
        for entries in period.readings.values()
        for entry in entries
        if entry.status == "ok" and entry.edition < str(start.day)
    }
    new = [account for account in dict.fromkeys(post.account_id for post in posts) if account in read_before - earlier]
    # Their earlier posts on the subject may have gone to another theme.
    said = posts_between(period.day.db, period.day.plan.window.start, start.posted_at, new)
    spoke = {account for account, _ in said.near(story.total, _TOUCHES_THE_SUBJECT)}
    return [account for account in new if account not in spoke]


def _beginning(period: Period, story: Storyline, leader: int) -> Beginning:
    db, plan, first = period.day.db, period.day.plan, story.posts[0]
    select = "SELECT 1 FROM theme_days WHERE theme_id = ANY(%s) AND edition < %s LIMIT 1"
    if db.value(select, [story.theme_ids, str(days_of(plan.edition)[0])]):
        return "under way"
    edition = date.fromisoformat(first.edition)
    if not was_read(db, [first.account_id, leader], edition - _SILENCE_DAYS * DAY, edition - DAY):
        return "unknown"
    earlier = posts_between(db, first.posted_at - _LOOK_BACK, first.posted_at).near(story.total)
    return "began" if len(earlier) < _STILL_TOLD_POSTS else "unknown"


def _ending(period: Period, story: Storyline, leader: int, silent_days: int) -> Ending:
    db, plan, last = period.day.db, period.day.plan, story.posts[-1]
    if sum(share for day, share in period.days.items() if day > last.day) <= 1:
        return "running"
    since, until = date.fromisoformat(last.edition), days_of(plan.edition)[1]
    if silent_days < _SILENCE_DAYS or not was_read(db, [last.account_id, leader], since, until):
        return "unknown"
    later = posts_between(db, last.posted_at + DAY, plan.window.end).near(story.total)
    return "ended" if len(later) < _STILL_TOLD_POSTS else "unknown"
