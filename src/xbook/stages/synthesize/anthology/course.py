"""Counts how a story began, turned and stands, from all its posts."""

from collections import Counter
from datetime import date, timedelta

from xbook.book.arcs import Arc, Stretch
from xbook.config.calendar import DAY, days_of
from xbook.memory.nearness import load_period
from xbook.memory.storylines import Appearance, Storyline, remembered_editions
from xbook.stages.synthesize.anthology.period import Period

# A story has begun, or ended, only where memory shows this many days without it.
_SILENCE_DAYS = 3
_STILL_TOLD_POSTS = 2
_TOUCHES_THE_SUBJECT = 0.42
_LOOK_BACK = timedelta(days=7)


def arc_of(period: Period, story: Storyline) -> Arc:
    days, voices = Counter(post.day for post in story.posts), Counter(post.account_id for post in story.posts)
    (peak, peak_posts), (leader, leader_posts) = days.most_common(1)[0], voices.most_common(1)[0]
    first, last, window = story.posts[0], story.posts[-1], period.day.plan.window
    silent_days = sum(day > last.day for day in period.days)
    if silent_days < _SILENCE_DAYS - 1:
        ending = "running"
    else:
        later = load_period(period.day.db, last.posted_at + DAY, window.end).near(story.total)
        ending = "ended" if silent_days >= _SILENCE_DAYS and len(later) < _STILL_TOLD_POSTS else "unknown"
    return Arc.model_validate(
        {
            "first": first.day,
            "last": last.day,
            "days": len(days),
            "peak": peak,
            "peak_posts": peak_posts,
            "leader": period.handles[leader],
            "leader_posts": leader_posts,
            "opener": period.handles[first.account_id],
            "beginning": _beginning(period, story),
            "ending": ending,
            "silent_days": silent_days,
        }
    )


def stretch_of(
    period: Period, story: Storyline, first: date, last: date, subject: str, before: Stretch | None
) -> Stretch:
    posts = [post for post in story.posts if first <= post.day <= last]
    return Stretch(
        first=first,
        last=last,
        posts=len(posts),
        accounts=len({post.account_id for post in posts}),
        daily=round(len(posts) / sum(first <= day <= last for day in period.days), 2),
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
    said = load_period(period.day.db, period.day.plan.window.start, start.posted_at, new)
    spoke = {account for account, _ in said.near(story.total, _TOUCHES_THE_SUBJECT)}
    return [account for account in new if account not in spoke]


def _beginning(period: Period, story: Storyline) -> str:
    db, plan, first = period.day.db, period.day.plan, story.posts[0]
    earlier = load_period(db, first.posted_at - _LOOK_BACK, first.posted_at).near(story.total)
    select = "SELECT 1 FROM theme_days WHERE theme_id = ANY(%s) AND edition < %s LIMIT 1"
    if db.value(select, [story.theme_ids, str(days_of(plan.edition)[0])]):
        return "under way"
    silence = remembered_editions(db, first.day - _SILENCE_DAYS * DAY, first.day - DAY)
    return "began" if len(silence) == _SILENCE_DAYS and len(earlier) < _STILL_TOLD_POSTS else "unknown"
