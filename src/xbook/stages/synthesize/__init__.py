"""All that crosses accounts or days: it adds the day to memory, and stores the snapshot and outline."""

from collections import Counter, defaultdict

from xbook.book.snapshot import Snapshot, Story
from xbook.memory import recall
from xbook.memory.drafts import published_subjects
from xbook.memory.facts import MEMORY_LOCK
from xbook.memory.plans import load_plan
from xbook.memory.snapshots import make_current, save_snapshot, snapshot_under
from xbook.memory.themes import themes_of
from xbook.stages.synthesize.day import Day, fingerprint, load_day, no_posts
from xbook.stages.synthesize.extractive import make_outline
from xbook.stages.synthesize.remember import remember
from xbook.storage.store import Store


def synthesize_edition(store: Store, edition: str, *, refresh: bool = False) -> list[int]:
    """Returns the chapters' numbers: none, where the posts share no story."""
    db = store.db
    day = load_day(db, load_plan(db, edition))
    remember(day)
    if not day.posts:
        make_current(store, edition, None)
        raise no_posts(day)
    key = _fingerprint(day)
    with db.transaction(lock=MEMORY_LOCK):
        snapshot = None if refresh else snapshot_under(db, edition, key)
        if snapshot is None:
            snapshot = _snapshot(day)
            save_snapshot(db, snapshot, key)
        make_current(store, edition, key)
    return [chapter.number for chapter in snapshot.outline.chapters]


def _fingerprint(day: Day) -> str:
    """Of the window's posts and stances, and the settings that shape the content."""
    config = day.plan.config
    stances = day.db.rows(
        "SELECT post_id, claim_id, source, stance, confidence FROM post_stances "
        "WHERE post_id = ANY(%s) AND recorded_to IS NULL ORDER BY 1, 2, 3",
        [list(day.posts)],
    )
    settings = [*day.plan.accounts, config.book_settings, *day.coverage({})]
    return fingerprint(
        [record.model_dump_json() for record in (*day.posts.values(), *settings)],
        [(claim.id, claim.text) for claim in config.claims],
        config.schedule.timezone,
        stances,
    )


def _snapshot(day: Day) -> Snapshot:
    db, plan, present = day.db, day.plan, day.present
    theme_ids, themes = themes_of(db, plan.edition), defaultdict[int, list[str]](list)
    for post_id in day.vectors:
        if post_id in theme_ids:
            themes[theme_ids[post_id]].append(post_id)
    debates = recall.debates(db, present, day.posts)
    outline = make_outline(day, themes, debates)
    names = dict(db.rows("SELECT theme_id, name FROM theme_days WHERE edition = %s", [plan.edition]))
    for chapter in outline.chapters:
        names[chapter.theme_id] = chapter.title.partition(": ")[0]
    authors = {
        theme_id: [day.account_ids[day.posts[post_id].handle] for post_id in themes[theme_id]]
        for theme_id in [*(chapter.theme_id for chapter in outline.chapters), *outline.story_weights]
    }
    stories = [
        Story(
            theme_id=theme_id,
            name=names[theme_id],
            posts=len(authors[theme_id]),
            accounts=len(set(authors[theme_id])),
            history=history,
        )
        for theme_id, history in recall.story_histories(db, present, authors).items()
    ]
    return Snapshot(
        edition=plan.edition,
        window=plan.window,
        timezone=plan.config.schedule.timezone,
        settings=plan.config.book_settings,
        embedding_model=day.model,
        coverage=tuple(day.coverage(_main_topics(day, theme_ids, names))),
        account_ids=day.account_ids,
        stories=tuple(stories),
        gone_quiet=tuple(recall.gone_quiet(db, present, themes)),
        debates=tuple(debates),
        published_subjects=tuple(published_subjects(db, plan.edition)),
        outline=outline,
    )


def _main_topics(day: Day, theme_ids: dict[str, int], names: dict[int, str]) -> dict[str, str]:
    """For each account, the theme that it posted in most, if that was three times or more."""
    return {
        handle: names[theme_id]
        for handle, account in day.accounts.items()
        for theme_id, posts in Counter(filter(None, map(theme_ids.get, account.post_ids))).most_common(1)
        if posts > 2
    }
