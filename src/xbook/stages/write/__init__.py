"""Writes one chapter from the snapshot, the outline and the posts that those name."""

from xbook.llm.models import Models
from xbook.memory.plans import load_plan
from xbook.memory.snapshots import current_snapshot, material_for, save_chapter
from xbook.stages.write.extractive import draft_chapter
from xbook.stages.write.model import draft_with_model
from xbook.storage.store import Store


def write_chapter(store: Store, edition: str, number: int) -> None:
    db = store.db
    snapshot, snapshot_id, _ = current_snapshot(db, edition)
    plan = snapshot.chapter(number)
    if plan is None:
        return  # An older run may name a chapter that the current outline does not have.
    material = material_for(db, snapshot, plan)
    chapter = draft_chapter(plan, material)
    if snapshot.models:
        save_chapter(db, edition, snapshot_id, "extractive", chapter)
        models = Models(store, load_plan(db, edition).config, edition, draft=snapshot.draft)
        chapter = draft_with_model(db, models, plan, material, chapter)
    save_chapter(db, edition, snapshot_id, "written", chapter)
