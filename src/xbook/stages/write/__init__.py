"""Writes one chapter from the snapshot, the outline and the posts that those name."""

from xbook.memory.snapshots import current_snapshot, material_for, save_chapter
from xbook.stages.write.extractive import draft_chapter
from xbook.storage.store import Store


def write_chapter(store: Store, edition: str, number: int) -> None:
    snapshot, snapshot_id, _ = current_snapshot(store.db, edition)
    # An older run may name a chapter that the current outline does not have.
    if plan := snapshot.chapter(number):
        chapter = draft_chapter(plan, material_for(store.db, snapshot, plan))
        save_chapter(store.db, edition, snapshot_id, "written", chapter)
