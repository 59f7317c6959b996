"""The outline with a model: the extractive one, briefed, then ordered and titled as one narrative."""

from xbook.book.snapshot import ChapterPlan, Snapshot
from xbook.llm.request import Item
from xbook.stages.synthesize.claims import points_on
from xbook.stages.synthesize.day import Day
from xbook.stages.synthesize.narrator import Narrator, evidence_of
from xbook.stages.synthesize.research import research
from xbook.storage.store import Store

_OTHER_NOTES = 4


def plan_narrative(store: Store, day: Day, narrator: Narrator, snapshot: Snapshot) -> Snapshot:
    plans = {
        f"s{plan.number}": plan.model_copy(update={"brief": research(store, day, snapshot, plan)})
        for plan in snapshot.outline.chapters
    }
    material = [_item(day, snapshot, alias, plan) for alias, plan in reversed(plans.items())]
    return narrator.narrate(snapshot, plans, material)


def _item(day: Day, snapshot: Snapshot, alias: str, plan: ChapterPlan) -> Item:
    story = snapshot.story(plan.theme_id)
    debates = snapshot.debates_of(plan)
    facts = {
        "id": alias,
        "story": story.name,
        "rank": plan.number,
        "proposed_because": [case.reasoning for case in plan.proposals],
        "posts": len(plan.post_ids),
        "trend": story.history.trend if story.history.trend != "unknown" else None,
        "disputed": [debate.text for debate in debates if debate.is_disputed],
        "changed_sides": [f"@{turn.handle}" for debate in debates for turn in debate.reversals],
        "told_this_week_as": plan.brief.earlier_titles if plan.brief else (),
    }
    facts = {key: value for key, value in facts.items() if value}
    insights = points_on(day, evidence_of(plan), "insights")
    notes = {kind: points_on(day, evidence_of(plan), kind)[:_OTHER_NOTES] for kind in ("controversies", "thread_arcs")}
    notes = {"insights": insights, **{kind: points for kind, points in notes.items() if points}}
    return Item(facts | notes, facts | {"insights": insights[:3]})
