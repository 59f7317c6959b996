"""Checks one chapter against the store, has it mended, and leaves notes."""

from xbook.agents.drafts import Draft
from xbook.book.edition import Chapter
from xbook.book.snapshot import ChapterPlan, Material
from xbook.errors import XbookError
from xbook.llm.models import Models
from xbook.llm.request import Unanswered
from xbook.memory.plans import load_plan
from xbook.memory.snapshots import current_snapshot, load_chapter, material_for, save_chapter
from xbook.stages.edit.extractive import revise
from xbook.stages.edit.model import Editor
from xbook.storage.store import Store


def edit_chapter(store: Store, edition: str, number: int) -> None:
    db = store.db
    snapshot, snapshot_id, _ = current_snapshot(db, edition)
    plan = snapshot.chapter(number)
    if plan is None:
        return  # An older run may name a chapter that the current outline does not have.
    material, chapter = material_for(db, snapshot, plan), load_chapter(db, edition, number, "written")
    if chapter.engine == "model":
        config = load_plan(db, edition).config
        editor = Editor(db, Models(store, config, edition, draft=snapshot.draft), material, plan)
        chapter = editor.edit(config.model.max_revisions, load_chapter(db, edition, number, "extractive"))
    save_chapter(db, edition, snapshot_id, "edited", revise(chapter, plan, material))


def rewrite_chapter(store: Store, material: Material, plan: ChapterPlan, draft: Draft, note: str) -> Chapter:
    """The chapter as the model rewrites it on a reviewer's note, checked like any other. It is not stored."""
    db, snapshot = store.db, material.snapshot
    config = load_plan(db, snapshot.edition).config
    editor = Editor(db, Models(store, config, snapshot.edition, draft=snapshot.draft), material, plan)
    extractive = load_chapter(db, snapshot.edition, plan.number, "extractive")
    try:
        chapter = editor.send_back(draft, note, config.model.max_revisions, extractive)
    except Unanswered as failure:
        chapter = extractive.model_copy(update={"fallback": failure.reason})
    if chapter.fallback:
        raise XbookError(f"Chapter {plan.number} was not rewritten ({chapter.fallback}), and stays as it was.")
    return revise(chapter, plan, material)
