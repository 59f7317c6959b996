"""Takes the snapshot: what memory holds for the day, and the extractive outline."""

from collections import Counter, defaultdict
from collections.abc import Collection

from xbook.book.snapshot import Snapshot, Story
from xbook.memory import positions, recall
from xbook.memory.charting import DAILY_LOOK_BACK, chart_data, display_names
from xbook.memory.claims import configured_claims
from xbook.memory.drafts import published_subjects
from xbook.memory.feedback import unwanted_stories
from xbook.memory.sensitive import from_x_api
from xbook.memory.themes import themes_of
from xbook.stages.synthesize.candidates import find_candidates
from xbook.stages.synthesize.committee import convene
from xbook.stages.synthesize.day import Day
from xbook.stages.synthesize.dossier import gather
from xbook.stages.synthesize.extractive import make_outline, reserved_passages
from xbook.stages.synthesize.muting import Muting
from xbook.stages.synthesize.ranking import Ranking


def posts_by_theme(day: Day) -> dict[int, list[str]]:
    theme_ids, themes = themes_of(day.db, day.plan.edition), defaultdict[int, list[str]](list)
    for post_id in day.vectors:
        if post_id in theme_ids:
            themes[theme_ids[post_id]].append(post_id)
    return dict(themes)


def take_snapshot(day: Day, feedback_ids: Collection[int]) -> Snapshot:
    """The caller holds the memory lock."""
    db, plan, present, themes = day.db, day.plan, day.present, posts_by_theme(day)
    muting = Muting(day, themes, unwanted_stories(db, feedback_ids, day.model))
    debates = muting.debates(positions.debates(db, present, day.posts))
    ranking = Ranking(day, muting.shown, find_candidates(day, reserved_passages(debates), muting.posts))
    names = dict(db.rows("SELECT theme_id, name FROM theme_days WHERE edition = %s", [plan.edition]))
    eligible = _stories(day, {slot.theme_id: themes[slot.theme_id] for slot in ranking.eligible}, names)
    decisions = convene(gather(day, ranking, eligible, debates), plan.config.committee)
    outline = make_outline(day, muting.shown, debates, ranking, decisions)
    # A model's names for the stories are better than the extractive titles.
    for chapter in () if plan.config.model.name else outline.chapters:
        names[chapter.theme_id] = chapter.title.partition(": ")[0]
    stories = [
        eligible[theme_id].model_copy(update={"name": names[theme_id]})
        for theme_id in dict.fromkeys([*(chapter.theme_id for chapter in outline.chapters), *outline.story_weights])
    ]
    topics = _main_topics(day, themes_of(db, plan.edition), {key: names[key] for key in muting.shown})
    return Snapshot(
        edition=plan.edition,
        window=plan.window,
        timezone=plan.config.schedule.timezone,
        settings=plan.config.book_settings,
        embedding_model=day.model,
        coverage=tuple(day.coverage(topics)),
        account_ids=day.account_ids,
        display_names=display_names(db, present.handles, plan.window.end),
        stories=tuple(stories),
        gone_quiet=tuple(muting.quiet_stories(recall.gone_quiet(db, present, themes))),
        debates=tuple(debates),
        withheld_claims=withheld_claims(day, themes),
        published_subjects=tuple(published_subjects(db, plan.edition)),
        outline=outline,
        charts=chart_data(
            db,
            present.day - DAILY_LOOK_BACK,
            present.day,
            themes={story.theme_id: story.name for story in stories},
            claim_ids=[debate.claim_id for debate in debates],
            handles=present.handles,
        ),
    )


def _stories(day: Day, themes: dict[int, list[str]], names: dict[int, str]) -> dict[int, Story]:
    authors = {
        theme_id: [day.account_ids[day.posts[post_id].handle] for post_id in post_ids]
        for theme_id, post_ids in themes.items()
    }
    return {
        theme_id: Story(
            theme_id=theme_id,
            name=names[theme_id],
            posts=len(authors[theme_id]),
            accounts=len(set(authors[theme_id])),
            history=history,
        )
        for theme_id, history in recall.story_histories(day.db, day.present, authors).items()
    }


def withheld_claims(day: Day, theme_ids: Collection[int]) -> int:
    if not from_x_api(day.db, day.posts):
        return 0
    select = (
        "SELECT count(*) FROM claims WHERE is_withheld "
        "AND (claim_id = ANY(%s) OR origin = 'model' AND theme_id = ANY(%s))"
    )
    return int(day.db.value(select, [list(configured_claims(day.plan.config.claims)), list(theme_ids)]))


def _main_topics(day: Day, theme_ids: dict[str, int], names: dict[int, str]) -> dict[str, str]:
    """For each account, the theme that it posted in most, if that was three times or more and it is in `names`."""
    return {
        handle: names[theme_id]
        for handle, account in day.accounts.items()
        for theme_id, posts in Counter(filter(None, map(theme_ids.get, account.post_ids))).most_common(1)
        if posts > 2 and theme_id in names
    }
