"""An anthology's outline with a model: the extractive one, briefed and titled."""

from xbook.agents.showing import Shown
from xbook.book import wording
from xbook.book.snapshot import Brief, ChapterPlan, Snapshot
from xbook.llm.request import Item
from xbook.memory.posts import load_posts
from xbook.stages.synthesize.day import Day
from xbook.stages.synthesize.narrator import Narrator
from xbook.stages.synthesize.research import must_not, on_claims
from xbook.storage.store import Store

# Prose says in fewer words what its evidence says in quotes.
_PROSE_SHARE = 0.7
_SHOWN_A_STRETCH = 2


def with_model(store: Store, day: Day, snapshot: Snapshot) -> Snapshot:
    plans = {f"s{plan.number}": _briefed(day, snapshot, plan) for plan in snapshot.outline.chapters}
    material = [_item(day, snapshot, alias, plan) for alias, plan in reversed(plans.items())]
    return Narrator(store, day).narrate(snapshot, plans, material)


def _briefed(day: Day, snapshot: Snapshot, plan: ChapterPlan) -> ChapterPlan:
    debates = snapshot.debates_of(plan)
    stating = load_posts(day.db, [post_id for post_id in on_claims(debates) if post_id not in plan.post_ids])
    brief = Brief(
        plain_title=plan.title,
        evidence=plan.post_ids,
        earlier=tuple(stating),
        earlier_titles=(),
        freshness=1,
        is_thin=False,
        must_not=tuple(must_not(snapshot, debates, [day.posts[post_id] for post_id in plan.post_ids])),
    )
    return plan.model_copy(update={"brief": brief, "word_target": round(_PROSE_SHARE * plan.word_target)})


def _item(day: Day, snapshot: Snapshot, alias: str, plan: ChapterPlan) -> Item:
    facts: dict[str, object] = {"id": alias, "story": snapshot.story(plan.theme_id).name}
    stretches = {
        wording.days(part.stretch.first, part.stretch.last): Shown(
            day.posts[exchange[0].passage.post_id] for exchange in part.exchanges[:_SHOWN_A_STRETCH]
        ).items()
        for part in plan.sections
        if part.stretch
    }
    return Item(
        facts | {"stretches": {days: [item.full for item in items] for days, items in stretches.items()}},
        facts | {"stretches": {days: [item.brief for item in items[:1]] for days, items in stretches.items()}},
    )
