"""Has a model title an outline's chapters, give each an angle, and order those of a daily edition."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from xbook.agents.showing import fallback
from xbook.book.prose import label_fault
from xbook.book.snapshot import ChapterPlan, Snapshot
from xbook.config.calendar import is_anthology
from xbook.language.sentences import squeezed
from xbook.llm.models import Models
from xbook.llm.request import Item, Request, Role, Unanswered
from xbook.memory.plans import draft_of
from xbook.posts import Text
from xbook.stages.synthesize.day import Day
from xbook.stages.synthesize.research import voice_of
from xbook.storage.store import Store

_ROLES: tuple[Role, ...] = ("analyzer", "synthesizer", "writer", "editor", "judge")
_TITLE_WORDS = 14
_ANGLE_CHARACTERS = 500


class PlannedChapter(BaseModel):
    id: str
    title: Text
    angle: Text


class Narrative(BaseModel):
    chapters: list[PlannedChapter]


class Narrator:
    def __init__(self, store: Store, day: Day) -> None:
        config, edition = day.plan.config, day.plan.edition
        self._day, self._is_anthology = day, is_anthology(edition)
        self._voice, self._draft = voice_of(config.model), draft_of(day.db, edition)
        self.models = Models(store, config, edition, draft=self._draft)

    def narrate(self, snapshot: Snapshot, plans: Mapping[str, ChapterPlan], material: Sequence[Item]) -> Snapshot:
        """The snapshot for a model to write from. `plans` are its briefed chapters, by their ids in `material`."""
        chapters, fallbacks = list(plans.values()), snapshot.fallbacks
        try:
            chapters = self._planned(plans, material) if plans else []
        except Unanswered as failure:
            piece = "the chapters' titles" if self._is_anthology else "the chapters' order and titles"
            fallbacks = (*fallbacks, fallback(piece, failure))
        return snapshot.model_copy(
            update={
                "models": {role: self.models.name_for(role) for role in _ROLES},
                "voice": self._voice,
                "draft": self._draft,
                "outline": snapshot.outline.model_copy(update={"chapters": tuple(chapters)}),
                "fallbacks": fallbacks,
            }
        )

    def _planned(self, plans: Mapping[str, ChapterPlan], material: Sequence[Item]) -> list[ChapterPlan]:
        request = Request(
            prompt="anthology" if self._is_anthology else "narrative",
            post_ids=[post_id for plan in plans.values() for post_id in evidence_of(plan)],
            config=self._voice.model_dump(exclude_none=True, exclude={"style_guide"}),
            material=material,
        )
        entries = self.models.ask("synthesizer", request, Narrative, lambda reply: self._faults(plans, reply)).chapters
        if self._is_anthology:
            entries.sort(key=lambda entry: plans[entry.id].number)
        else:
            # The committee's first story leads, whatever the model's order.
            lead = min(plans.values(), key=lambda plan: plan.number).theme_id
            entries.sort(key=lambda entry: plans[entry.id].theme_id != lead)
        return [_retitled(plans[entry.id], entry, number) for number, entry in enumerate(entries, start=1)]

    def _faults(self, plans: Mapping[str, ChapterPlan], reply: Narrative) -> list[str]:
        if sorted(entry.id for entry in reply.chapters) != sorted(plans):
            return [f"List each of {', '.join(plans)} exactly once."]
        if len({_title(entry).lower() for entry in reply.chapters}) < len(plans):
            return ["Give each chapter a title of its own."]
        faults = []
        for entry in reply.chapters:
            posts = (self._day.posts[post_id] for post_id in evidence_of(plans[entry.id]))
            if fault := label_fault(entry.title, posts, _TITLE_WORDS, self._voice.language):
                faults.append(f"{entry.id}: the title {fault}.")
        return faults


def evidence_of(plan: ChapterPlan) -> list[str]:
    return list(plan.brief.evidence if plan.brief else plan.post_ids)


def _retitled(plan: ChapterPlan, entry: PlannedChapter, number: int) -> ChapterPlan:
    brief = plan.brief.model_copy(update={"angle": entry.angle[:_ANGLE_CHARACTERS]}) if plan.brief else None
    return plan.model_copy(update={"number": number, "title": _title(entry), "brief": brief})


def _title(entry: PlannedChapter) -> str:
    return squeezed(entry.title).rstrip(".")
