"""Writes one chapter under several wordings of the writer's prompt. The edition is only read."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from shutil import copytree, ignore_patterns
from tempfile import TemporaryDirectory

from xbook.agents.drafts import Draft
from xbook.agents.writer import Writer
from xbook.book.snapshot import ChapterPlan, Material
from xbook.config.settings import Config
from xbook.errors import InputError
from xbook.llm import Models, Unanswered
from xbook.memory.plans import load_plan
from xbook.memory.snapshots import current_snapshot, material_for
from xbook.stages.synthesize.day import load_day
from xbook.stages.synthesize.research import research, voice_of
from xbook.storage.store import Store
from xbook.tools.sensitivity.measures import Study, Trial
from xbook.tools.sensitivity.rewording import Wording, wordings
from xbook.upkeep.side_work import own_label

log = logging.getLogger(__name__)


def study_chapter(store: Store, config: Config, edition: str | None, number: int, variants: int) -> Study:
    """With no edition, the newest. The first trial has the prompt as it stands."""
    material, plan = _briefed(store, config, _outlined_edition(store, edition), number)
    edition = material.snapshot.edition
    with own_label(store, edition, "sensitivity") as label:
        models = Models(store, config, label)
        is_thin = Writer(models, material, plan).request.thin
        original = models.prompt_text("writer", "writer", "fallback" if is_thin else "primary")
        trials = []
        for wording in wordings(models, original, variants):
            log.info("Writing chapter %d under the %s.", number, wording.name)
            with _with_writer_prompt(config, wording.text) as reworded:
                trials.append(_first_draft(Models(store, reworded, label), material, plan, wording))
        return Study(edition, plan, models.name_for("writer"), label, trials)


def _outlined_edition(store: Store, named: str | None) -> str:
    editions = store.db.column(
        "SELECT edition FROM editions WHERE snapshot_id IS NOT NULL AND is_daily(edition) ORDER BY 1"
    )
    if not editions:
        raise InputError("There is no edition to take a chapter from. Make one with `xbook run` or `xbook demo`.")
    if named and named not in editions:
        raise InputError(
            f"Edition {named} was not made, or has expired. Give one from {editions[0]} to {editions[-1]}."
        )
    return named or str(editions[-1])


def _briefed(store: Store, config: Config, edition: str, number: int) -> tuple[Material, ChapterPlan]:
    snapshot, _, _ = current_snapshot(store.db, edition)
    plan = snapshot.chapter(number)
    if plan is None:
        count = len(snapshot.outline.chapters)
        fix = f"Give --chapter from 1 to {count}." if count else "It has none: give another --date."
        raise InputError(f"Edition {edition} has no chapter {number}. {fix}")
    if plan.brief is None:  # The extractive engine needed none.
        day = load_day(store.db, load_plan(store.db, edition))
        plan = plan.model_copy(update={"brief": research(store, day, snapshot, plan)})
    return material_for(store.db, snapshot.model_copy(update={"voice": voice_of(config.model)}), plan), plan


@contextmanager
def _with_writer_prompt(config: Config, text: str) -> Iterator[Config]:
    """The user's other prompts still apply."""
    with TemporaryDirectory() as folder:
        if config.model.prompts and (shared := Path(config.model.prompts, "system")).is_dir():
            copytree(shared, Path(folder, "system"), ignore=ignore_patterns(".*"))
        Path(folder, "writer").mkdir()
        for name in ("primary.md", "fallback.md"):
            Path(folder, "writer", name).write_text(text, encoding="utf-8")
        yield config.model_copy(update={"model": config.model.model_copy(update={"prompts": folder})})


def _first_draft(models: Models, material: Material, plan: ChapterPlan, wording: Wording) -> Trial:
    """Its faults are not sent back, since they are what is measured."""
    writer = Writer(models, material, plan)
    try:
        return Trial(wording, writer.read(models.ask("writer", replace(writer.request, thin=False), Draft)))
    except Unanswered as failure:
        return Trial(wording, None, failure.reason)
