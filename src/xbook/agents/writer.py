"""Has a model write one chapter from the outline and its brief, or write it again after a critique."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from xbook.agents.drafts import Draft, ReadDraft
from xbook.agents.showing import Shown
from xbook.book import wording
from xbook.book.edition import Chapter
from xbook.book.figures import figure
from xbook.book.prose import Sources
from xbook.book.snapshot import Brief, ChapterPlan, Debate, Material
from xbook.book.text import Figure
from xbook.llm.models import Models
from xbook.llm.request import Request


class Writer:
    def __init__(self, models: Models, material: Material, plan: ChapterPlan) -> None:
        if plan.brief is None:
            raise ValueError("a model writes only from a brief")
        self._models, self._material, self._plan = models, material, plan
        self.brief: Brief = plan.brief
        self._story = material.snapshot.story(plan.theme_id)
        post_ids = (*self.brief.earlier, *self.brief.evidence)
        self.shown = Shown((material.posts[post_id] for post_id in post_ids), material.snapshot.timezone)

    def write(self, notes: Mapping[str, object] | None = None) -> ReadDraft:
        """`notes` holds the last draft and what was said of it. Raises Unanswered."""
        request = self.request
        if notes:
            request = replace(request, task={**request.task, "revise": notes}, thin=False)
        return self.read(self._models.ask("writer", request, Draft, self._reply_faults))

    def read(self, draft: Draft) -> ReadDraft:
        figures = list(self._figures.values())
        joined = [handle for part in self._plan.sections if part.stretch for handle in part.stretch.joined]
        nameable = [*self._story.history.joined, *joined]
        return ReadDraft(draft, Sources(self._material, self.shown.aliases, figures, nameable))

    def chapter(self, read: ReadDraft, cut: frozenset[int] = frozenset()) -> Chapter:
        return Chapter(
            number=self._plan.number,
            title=self._plan.title,
            theme_id=self._plan.theme_id,
            summary=read.summary(cut),
            blocks=tuple(read.blocks(cut)),
            engine="model",
            proposals=self._plan.proposals,
        )

    @cached_property
    def request(self) -> Request:
        snapshot, plan, brief = self._material.snapshot, self._plan, self.brief
        task = {
            "chapter": plan.number,
            "title": plan.title,
            "angle": brief.angle,
            "words": plan.word_target,
            **self.facts,
            "earlier_posts": [self.shown.alias_of[post_id] for post_id in brief.earlier],
            "told_this_week_as": brief.earlier_titles,
            "mostly_said_before": brief.freshness < 0.5,
            "must_not": brief.must_not,
        }
        return Request(
            prompt="chronicler" if self._story.arc else "writer",
            post_ids=list(self.shown.alias_of),
            config={"style": snapshot.settings.style, **snapshot.voice.model_dump(exclude_none=True)},
            outline={"edition": snapshot.edition, "chapters": [chapter.title for chapter in snapshot.outline.chapters]},
            task={key: value for key, value in task.items() if value},
            material=self.shown.items(),
            thin=brief.is_thin,
        )

    @property
    def facts(self) -> dict[str, object]:
        """What the store says, which a sentence may state with no post behind it."""
        history = self._story.history
        debates = (debate for debate in self._material.snapshot.debates if debate.claim_id in self._plan.claim_ids)
        facts = {
            "figures": {name: stated.text for name, stated in self._figures.items()},
            "trend": history.trend if history.trend != "unknown" else None,
            "joined_today": [f"@{handle}" for handle in history.joined],
            "claims": [self._claim(debate) for debate in debates],
            **self._course,
        }
        return {key: value for key, value in facts.items() if value}

    @property
    def _course(self) -> dict[str, object]:
        """In an anthology, how the story began, turned and stands."""
        arc, alias = self._story.arc, self.shown.alias_of
        if arc is None:
            return {}
        stretches = [
            {
                "days": wording.days(part.stretch.first, part.stretch.last),
                "volume": self._figures[f"stretch_{index + 1}_volume"].text,
                "joined": [f"@{handle}" for handle in part.stretch.joined],
                "posts": [alias[excerpt.passage.post_id] for exchange in part.exchanges for excerpt in exchange],
            }
            for index, part in enumerate(self._plan.sections)
            if part.stretch
        ]
        course = {"beginning": arc.beginning, "stretches": stretches, "ending": arc.ending}
        return {key: value for key, value in course.items() if value != "unknown"}

    @cached_property
    def _figures(self) -> dict[str, Figure]:
        history, theme_id, number = self._story.history, self._plan.theme_id, self._plan.number
        if arc := self._story.arc:
            return self._arc_figures(has_peak=arc.peak is not None)
        named = {"chapter_volume": ("chapter_posts", number), "chapter_voices": ("chapter_accounts", number)}
        if len(self._plan.post_ids) < self._story.posts:
            named["whole_story_volume"] = ("story_posts", theme_id)
        if history.usual_days:
            named |= {"story_day_running": ("days_running", theme_id), "story_volume_before": ("usual_posts", theme_id)}
        if history.days_away:
            named["story_was_silent_for"] = ("days_away", theme_id)
        return {key: figure(self._material, *name) for key, name in named.items()}

    def _arc_figures(self, *, has_peak: bool) -> dict[str, Figure]:
        names = {
            "story_volume": "story_posts",
            "story_voices": "story_accounts",
            "days_with_posts": "arc_days",
            "first_post_on": "arc_first",
            **({"busiest_day": "arc_peak", "busiest_day_volume": "arc_peak_posts"} if has_peak else {}),
            "last_post_on": "arc_last",
        }
        return {key: figure(self._material, name, self._plan.theme_id) for key, name in names.items()} | {
            f"stretch_{index + 1}_volume": figure(self._material, "stretch_posts", self._plan.number, index)
            for index in range(len(self._plan.sections))
        }

    def _claim(self, debate: Debate) -> dict[str, object]:
        alias = self.shown.alias_of
        claim: dict[str, object] = {"claim": debate.text}
        for stance in ("for", "against"):
            held = (position for position in debate.positions if position.stance == stance)
            claim[stance] = [f"@{entry.handle} {alias[entry.post_id]}" for entry in held if entry.post_id in alias]
        claim["changed_sides"] = [
            f"@{turn.handle} {alias[turn.before.post_id]} then {alias[turn.after.post_id]}" for turn in debate.reversals
        ]
        return {key: value for key, value in claim.items() if value}

    def _reply_faults(self, draft: Draft) -> list[str]:
        read = self.read(draft)
        cited = [sentence for sentence in read.sound if sentence.post_ids and sentence.paragraph is not None]
        if cited and read.is_worth_editing:
            return []
        return read.complaints or ["No sentence cites a post. End each with the ids of its posts, as in [p1]."]
