"""Takes the snapshot: what memory holds for the day, and the extractive outline."""

from collections import Counter, defaultdict
from collections.abc import Collection

from xbook.book.snapshot import Snapshot, Story
from xbook.memory import positions, recall
from xbook.memory.claims import configured_claims
from xbook.memory.drafts import published_subjects
from xbook.memory.sensitive import from_x_api
from xbook.memory.themes import themes_of
from xbook.stages.synthesize.day import Day
from xbook.stages.synthesize.extractive import make_outline


def posts_by_theme(day: Day) -> dict[int, list[str]]:
    theme_ids, themes = themes_of(day.db, day.plan.edition), defaultdict[int, list[str]](list)
    for post_id in day.vectors:
        if post_id in theme_ids:
            themes[theme_ids[post_id]].append(post_id)
    return dict(themes)


def take_snapshot(day: Day) -> Snapshot:
    """The caller holds the memory lock."""
    db, plan, present, themes = day.db, day.plan, day.present, posts_by_theme(day)
    debates = positions.debates(db, present, day.posts)
    outline = make_outline(day, themes, debates)
    names = dict(db.rows("SELECT theme_id, name FROM theme_days WHERE edition = %s", [plan.edition]))
    # A model's names for the stories are better than the extractive titles.
    for chapter in () if plan.config.model.name else outline.chapters:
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
        coverage=tuple(day.coverage(_main_topics(day, themes_of(db, plan.edition), names))),
        account_ids=day.account_ids,
        stories=tuple(stories),
        gone_quiet=tuple(recall.gone_quiet(db, present, themes)),
        debates=tuple(debates),
        withheld_claims=_withheld(day, themes),
        published_subjects=tuple(published_subjects(db, plan.edition)),
        outline=outline,
    )


def _withheld(day: Day, theme_ids: Collection[int]) -> int:
    if not from_x_api(day.db, day.posts):
        return 0
    select = (
        "SELECT count(*) FROM claims WHERE is_withheld "
        "AND (claim_id = ANY(%s) OR origin = 'model' AND theme_id = ANY(%s))"
    )
    return int(day.db.value(select, [list(configured_claims(day.plan.config.claims)), list(theme_ids)]))


def _main_topics(day: Day, theme_ids: dict[str, int], names: dict[int, str]) -> dict[str, str]:
    """For each account, the theme that it posted in most, if that was three times or more."""
    return {
        handle: names[theme_id]
        for handle, account in day.accounts.items()
        for theme_id, posts in Counter(filter(None, map(theme_ids.get, account.post_ids))).most_common(1)
        if posts > 2
    }
