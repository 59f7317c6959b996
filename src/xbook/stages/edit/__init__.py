"""Checks one chapter against the store, has it mended, and leaves notes."""

from xbook.llm.models import Models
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
