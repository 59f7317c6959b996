"""The outline with a model: the extractive one, briefed, then ordered and titled as one narrative."""

from pydantic import BaseModel

from xbook.agents.showing import fallback
from xbook.book.prose import label_fault
from xbook.book.snapshot import ChapterPlan, Snapshot
from xbook.language.sentences import squeezed
from xbook.llm.models import Models
from xbook.llm.request import Item, Request, Role, Unanswered
from xbook.posts import Text
from xbook.stages.synthesize.claims import points_on
from xbook.stages.synthesize.day import Day
from xbook.stages.synthesize.research import research
from xbook.storage.store import Store

ROLES: tuple[Role, ...] = ("analyzer", "synthesizer", "writer", "editor", "judge")

_TITLE_WORDS = 14
_OTHER_NOTES = 4
_ANGLE_CHARACTERS = 500


class PlannedChapter(BaseModel):
    id: str
    title: Text
    angle: Text


class Narrative(BaseModel):
    chapters: list[PlannedChapter]


def plan_narrative(store: Store, day: Day, models: Models, snapshot: Snapshot) -> Snapshot:
    plans = {
        f"s{plan.number}": plan.model_copy(update={"brief": research(store, day, snapshot, plan)})
        for plan in snapshot.outline.chapters
    }
    chapters, fallbacks = list(plans.values()), snapshot.fallbacks
    try:
        if plans:
            chapters = narrate(day, models, _request(day, snapshot, plans), plans)
    except Unanswered as failure:
        fallbacks = (*fallbacks, fallback("the chapters' order and titles", failure))
    outline = snapshot.outline.model_copy(update={"chapters": tuple(chapters)})
    return snapshot.model_copy(update={"outline": outline, "fallbacks": fallbacks})


def narrate(
    day: Day, models: Models, request: Request, plans: dict[str, ChapterPlan], *, keeps_order: bool = False
) -> list[ChapterPlan]:
    """The chapters with a model's titles and angles. Raises Unanswered."""
    entries = models.ask("synthesizer", request, Narrative, lambda reply: _faults(day, plans, reply)).chapters
    if keeps_order:
        entries.sort(key=lambda entry: plans[entry.id].number)
    else:
        # The committee's first story leads, whatever the model's order.
        lead = min(plans.values(), key=lambda plan: plan.number).theme_id
        entries.sort(key=lambda entry: plans[entry.id].theme_id != lead)
    return [_planned(plans[entry.id], entry, number) for number, entry in enumerate(entries, start=1)]


def _request(day: Day, snapshot: Snapshot, plans: dict[str, ChapterPlan]) -> Request:
    material = []
    for alias, plan in reversed(plans.items()):
        story = snapshot.story(plan.theme_id)
        debates = [debate for debate in snapshot.debates if debate.claim_id in plan.claim_ids]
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
        insights = points_on(day, _evidence(plan), "insights")
        notes = {
            kind: points_on(day, _evidence(plan), kind)[:_OTHER_NOTES] for kind in ("controversies", "thread_arcs")
        }
        notes = {"insights": insights, **{kind: points for kind, points in notes.items() if points}}
        material.append(Item(facts | notes, facts | {"insights": insights[:3]}))
    return Request(
        prompt="narrative",
        post_ids=[post_id for plan in plans.values() for post_id in _evidence(plan)],
        config=snapshot.voice.model_dump(exclude_none=True, exclude={"style_guide"}),
        material=material,
    )


def _faults(day: Day, plans: dict[str, ChapterPlan], reply: Narrative) -> list[str]:
    if sorted(entry.id for entry in reply.chapters) != sorted(plans):
        return [f"List each of {', '.join(plans)} exactly once."]
    if len({entry.title for entry in reply.chapters}) < len(plans):
        return ["Give each chapter a title of its own."]
    faults = []
    for entry in reply.chapters:
        posts = (day.posts[post_id] for post_id in _evidence(plans[entry.id]))
        if fault := label_fault(entry.title, posts, _TITLE_WORDS, day.plan.config.model.language):
            faults.append(f"{entry.id}: the title {fault}.")
    return faults


def _planned(plan: ChapterPlan, entry: PlannedChapter, number: int) -> ChapterPlan:
    brief = plan.brief.model_copy(update={"angle": entry.angle[:_ANGLE_CHARACTERS]}) if plan.brief else None
    return plan.model_copy(update={"number": number, "title": squeezed(entry.title).rstrip("."), "brief": brief})


def _evidence(plan: ChapterPlan) -> list[str]:
    return list(plan.brief.evidence if plan.brief else plan.post_ids)
