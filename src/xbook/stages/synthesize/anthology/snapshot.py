"""Takes an anthology's snapshot: its stories' arcs, who stands where at its end, and the extractive outline."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

from xbook.book.snapshot import ChapterPlan, Debate, History, Outline, Snapshot, Story
from xbook.memory import positions
from xbook.memory.charting import display_names
from xbook.memory.drafts import published_subjects
from xbook.memory.feedback import unwanted_stories
from xbook.memory.storylines import Storyline
from xbook.stages.synthesize.anthology.charts import charts_of
from xbook.stages.synthesize.anthology.course import arc_of
from xbook.stages.synthesize.anthology.outline import Chronicle
from xbook.stages.synthesize.anthology.period import Period
from xbook.stages.synthesize.candidates import find_candidates
from xbook.stages.synthesize.extractive import reserved_passages
from xbook.stages.synthesize.muting import Muting
from xbook.stages.synthesize.ranking import Ranking, Slot
from xbook.stages.synthesize.snapshot import withheld_claims

_CHANGES_WORDS = 100
_SHORTEST_CHAPTER_WORDS = 400
_MOST_DEBATES = 12
# Past both, a story is one account's own.
_HABIT_QUOTES, _HABIT_SHARE = 4, 0.6


def take_snapshot(period: Period, feedback_ids: Collection[int]) -> Snapshot:
    day, db, plan = period.day, period.day.db, period.day.plan
    lines = {story.theme_id: story for story in period.stories}
    themes = {key: [post.post_id for post in line.posts if post.post_id in day.vectors] for key, line in lines.items()}
    # Asking for a story by name overrules a wish not to see it.
    unwanted = [] if period.theme_id else unwanted_stories(db, feedback_ids, day.model)
    muting = Muting(day, {key: post_ids for key, post_ids in themes.items() if post_ids}, unwanted)
    debates = muting.debates(positions.debates(db, day.present, _stating(period)))
    debates = [
        debate for rank, debate in enumerate(debates) if rank < _MOST_DEBATES or debate.is_followed or debate.reversals
    ]
    ranking = Ranking(day, muting.shown, find_candidates(day, reserved_passages(debates), muting.posts))
    slots = _told(period, ranking)
    titles, chapters = _chapters(period, [(lines[slot.theme_id], slot) for slot in slots], debates)
    stories = [_story(period, lines[theme_id], title) for theme_id, title in titles.items()]
    settings = plan.config.book_settings
    return Snapshot(
        edition=plan.edition,
        window=plan.window,
        timezone=plan.config.schedule.timezone,
        settings=settings.model_copy(update={"title": stories[0].name}) if period.theme_id and stories else settings,
        embedding_model=day.model,
        coverage=tuple(period.coverage(_main_topics(period, [lines[key] for key in titles], titles))),
        missing_editions=tuple(period.missing),
        account_ids=day.account_ids,
        display_names=display_names(db, period.handles, plan.window.end),
        stories=tuple(stories),
        gone_quiet=(),
        debates=tuple(debates),
        withheld_claims=withheld_claims(day, [theme_id for key in titles for theme_id in lines[key].theme_ids]),
        published_subjects=tuple(published_subjects(db, plan.edition)),
        outline=Outline(
            chapters=tuple(_with_claims(chapters, debates, lines)),
            short_items=(),
            story_weights={slot.theme_id: round(slot.weight, 3) for slot in slots},
            quotable_accounts=len({entry.post.handle for slot in slots for entry in slot.candidates}),
        ),
        charts=charts_of(
            period, {name: lines[key] for key, name in titles.items()}, [debate.claim_id for debate in debates]
        ),
    )


def _stating(period: Period) -> list[str]:
    """The posts that take a side: those of the one story, or all."""
    if period.theme_id:
        return [post.post_id for story in period.stories for post in story.posts]
    window = period.day.plan.window
    select = "SELECT DISTINCT post_id FROM standing_observations WHERE posted_at >= %s AND posted_at < %s"
    return period.day.db.column(select, [window.start, window.end])


def _told(period: Period, ranking: Ranking) -> list[Slot]:
    settings = period.day.plan.config.book_settings
    room = min(settings.max_chapters, max(1, settings.target_word_count // _SHORTEST_CHAPTER_WORDS))
    shared = [slot for slot in ranking.stories if not _is_a_habit(slot)]
    # Only where no story is shared does one account's own serve.
    return (shared or ranking.eligible)[:room]


def _is_a_habit(slot: Slot) -> bool:
    voices = Counter(entry.post.handle for entry in slot.candidates)
    return max(voices.values()) > max(_HABIT_QUOTES, _HABIT_SHARE * voices.total())


def _chapters(
    period: Period, told: Sequence[tuple[Storyline, Slot]], debates: Sequence[Debate]
) -> tuple[dict[int, str], list[ChapterPlan]]:
    """Each story's name, by theme, and the chapters."""
    settings = period.day.plan.config.book_settings
    words = settings.target_word_count - _CHANGES_WORDS - sum(part.words for part in reserved_passages(debates))
    shares = [math.sqrt(len(slot.candidates)) for _, slot in told]
    titles: dict[int, str] = {}
    chapters: list[ChapterPlan] = []
    leads: Counter[str] = Counter()
    for (story, slot), share in zip(told, shares, strict=True):
        chronicle = Chronicle(period, story, slot, words * share / sum(shares), leads)
        title = chronicle.title(list(titles.values()))
        if period.theme_id:
            found = chronicle.as_a_book(title, min(settings.max_chapters, max(1, words // _SHORTEST_CHAPTER_WORDS)))
        else:
            found = [chronicle.as_one_chapter(len(chapters) + 1, title)]
        if any(section.exchanges for chapter in found for section in chapter.sections):
            titles[story.theme_id] = title
            chapters += found
    return titles, chapters


def _story(period: Period, line: Storyline, name: str) -> Story:
    accounts = len({post.account_id for post in line.posts})
    return Story(
        theme_id=line.theme_id,
        name=name,
        posts=len(line.posts),
        accounts=accounts,
        history=History(),
        arc=arc_of(period, line),
    )


def _with_claims(
    chapters: list[ChapterPlan], debates: Sequence[Debate], lines: dict[int, Storyline]
) -> list[ChapterPlan]:
    """A claim closes the story that holds most of its evidence."""
    closing = {chapter.theme_id: chapter.number for chapter in chapters}
    post_ids = {theme_id: {post.post_id for post in lines[theme_id].posts} for theme_id in closing}
    homes = {}
    for debate in debates:
        shared = {key: sum(held.post_id in own for held in debate.positions) for key, own in post_ids.items()}
        if any(shared.values()):
            homes[debate.claim_id] = closing[max(shared, key=shared.__getitem__)]
    return [
        chapter.model_copy(update={"claim_ids": tuple(key for key, home in homes.items() if home == chapter.number)})
        for chapter in chapters
    ]


def _main_topics(period: Period, told: Sequence[Storyline], titles: dict[int, str]) -> dict[str, str]:
    counts = Counter((post.account_id, story.theme_id) for story in told for post in story.posts)
    return {
        period.handles[account]: titles[theme] for (account, theme), posts in counts.most_common()[::-1] if posts > 2
    }
