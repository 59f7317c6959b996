"""The part of memory that an anthology is made from: counts of all its stories' posts, and the words of some."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import cast

from xbook.book.edition import Coverage
from xbook.config.accounts import Account
from xbook.config.anthology import theme_of
from xbook.config.calendar import DAY, days_of
from xbook.config.settings import BookSettings
from xbook.memory.analyses import AccountDay, Analysis, NotableQuote
from xbook.memory.claims import configured_claims
from xbook.memory.plans import Plan
from xbook.memory.posts import as_printed, load_posts
from xbook.memory.storylines import Reading, Storyline, days_covered, readings, remembered_editions, storylines
from xbook.posts import Record, Status, handle_key
from xbook.stages.synthesize.day import Day, fingerprint
from xbook.stages.synthesize.research import voice_of
from xbook.storage.database import Database

# These bound the memory that a year of large editions takes.
_STORIES_A_CHAPTER = 3
_POSTS_A_STORY = 2000


@dataclass(frozen=True)
class Period:
    day: Day
    """All its editions as one, with the posts that it may quote."""
    theme_id: int | None
    stories: list[Storyline]
    readings: dict[str, list[Reading]]
    days: dict[date, float]
    """The share of each calendar day that its editions cover."""
    missing: list[date]
    """The editions of its range that were never made."""

    @property
    def handles(self) -> dict[int, str]:
        return {account_id: handle for handle, account_id in self.day.account_ids.items()}

    def coverage(self, topics: dict[str, str]) -> list[Coverage]:
        return [
            Coverage(
                handle=handle,
                status=account.status,
                posts=sum(entry.posts for entry in self.readings[handle]),
                reposts=account.analysis.kinds.get("repost", 0),
                topic=topics.get(handle),
            )
            for handle, account in self.day.accounts.items()
        ]


def load_period(db: Database, plan: Plan) -> Period:
    config, (first, last), theme_id = plan.config, days_of(plan.edition), _theme(db, plan.edition)
    editions, zone = remembered_editions(db, first, last), config.schedule.timezone
    read = readings(db, editions)
    followed = set(_account_ids(read).values())
    stories = storylines(db, first, last, zone, theme_id)
    for story in stories:
        story.posts = [post for post in story.posts if post.account_id in followed]
    stories = [story for story in stories if len({post.day for post in story.posts}) > 1]
    if theme_id:
        stories = [story for story in stories if story.theme_id == theme_id]
    stories = sorted(stories, key=lambda story: -_prominence(story))[
        : _STORIES_A_CHAPTER * config.anthology.max_chapters
    ]
    span = (first + offset * DAY for offset in range((last - first).days + 1))
    return Period(
        day=_as_one_day(db, plan, list(editions), read, stories),
        theme_id=theme_id,
        stories=stories,
        readings=read,
        days=days_covered(db, editions, zone),
        missing=[day for day in span if str(day) not in editions],
    )


def period_fingerprint(db: Database, plan: Plan, feedback_ids: list[int]) -> str:
    config, editions = plan.config, remembered_editions(db, *days_of(plan.edition))
    stances = db.value(
        "SELECT md5(string_agg(said, ',' ORDER BY said)) "
        "FROM post_stances, concat_ws(' ', post_id, claim_id, source, stance) said "
        "WHERE recorded_to IS NULL AND posted_at >= %s AND posted_at < %s",
        [plan.window.start, plan.window.end],
    )
    records: list[Record] = [*config.target_accounts, _settings(plan)]
    records += [config.model.roles, voice_of(config.model)] if config.model.name else []
    return fingerprint(
        [record.model_dump_json() for record in records],
        editions,
        readings(db, editions),
        configured_claims(config.claims),
        config.schedule.timezone,
        config.model.name,
        stances,
        feedback_ids,
    )


def _theme(db: Database, edition: str) -> int | None:
    select = "SELECT coalesce(merged_into, theme_id) FROM themes WHERE theme_id = %s"
    survivor: int | None = db.value(select, [theme_of(edition)])
    return survivor


def _prominence(story: Storyline) -> float:
    """Many voices on many days count for more than volume."""
    said = Counter((post.day, post.account_id) for post in story.posts if post.is_quotable and post.has_text)
    return sum(map(math.sqrt, said.values()))


def _settings(plan: Plan) -> BookSettings:
    own = plan.config.anthology.model_dump()
    return plan.config.book_settings.model_copy(update=own | {"min_chapters": 1})


def _account_ids(read: dict[str, list[Reading]]) -> dict[str, int]:
    """A handle that changed hands is its latest owner's."""
    return {handle: account for handle, entries in read.items() for entry in entries if (account := entry.account_id)}


def _as_one_day(
    db: Database, plan: Plan, editions: list[str], read: dict[str, list[Reading]], stories: list[Storyline]
) -> Day:
    ids = _account_ids(read)
    posts = as_printed(db, load_posts(db, [post_id for story in stories for post_id in _sample(story)]), ids)
    quotes = db.column(
        "SELECT quote FROM analyses, jsonb_array_elements(analysis -> 'quotes') quote "
        "WHERE edition = ANY(%s) AND quote -> 'passage' ->> 'post_id' IN (SELECT unnest(%s::text[])) "
        "ORDER BY quote -> 'passage' ->> 'post_id', edition",
        [editions, list(posts)],
    )
    notable = {quote["passage"]["post_id"]: NotableQuote.model_validate(quote) for quote in quotes}
    select = "SELECT account_id, sum((analysis #> '{kinds,repost}')::int) FROM analyses WHERE edition = ANY(%s)"
    reposts = dict(db.rows(f"{select} GROUP BY 1", [editions]))
    own: dict[str, list[str]] = {handle: [] for handle in read}
    for post in posts.values():
        own[post.handle].append(post.post_id)
    accounts = {}
    for handle, post_ids in own.items():
        analysis = Analysis(
            kinds={"repost": reposts.get(ids.get(handle)) or 0},
            quotes=tuple(notable[post_id] for post_id in post_ids if post_id in notable),
            topics=(),
            hours=(),
            insights=(),
            threads=(),
            debates=(),
            replies_to={},
        )
        accounts[handle] = AccountDay(ids.get(handle), _status(read[handle]), post_ids, analysis)
    configured = {handle_key(account.handle): account for account in plan.config.target_accounts}
    followed = tuple(
        configured.get(handle_key(handle), Account(handle=handle)).model_copy(update={"handle": handle})
        for handle in read
    )
    config = plan.config.model_copy(update={"book_settings": _settings(plan)})
    return Day(db, plan.model_copy(update={"accounts": followed, "config": config}), accounts, posts)


def _sample(story: Storyline) -> list[str]:
    """As many from each day, the quotable ones first, and spread over its hours."""
    days = [list(posts) for _, posts in groupby((post for post in story.posts if post.has_text), lambda post: post.day)]
    most = len(story.posts) if len(story.posts) <= _POSTS_A_STORY else math.ceil(_POSTS_A_STORY / max(1, len(days)))
    chosen = []
    for posts in days:
        quotable = [post for post in posts if post.is_quotable]
        spread = quotable[:: math.ceil(len(quotable) / most) or 1]
        chosen += [*spread, *(post for post in posts if not post.is_quotable)][:most]
    return [post.post_id for post in chosen]


def _status(entries: list[Reading]) -> Status:
    statuses = {entry.status for entry in entries}
    if statuses <= {"ok", "quiet"}:
        return "ok" if "ok" in statuses else "quiet"
    return cast(Status, statuses.pop()) if len(statuses) == 1 else "partial"
