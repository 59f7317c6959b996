"""What reviewers did to an edition's chapters, stored against the snapshot that those were written from."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from xbook.book.edition import Chapter
from xbook.posts import Record
from xbook.storage.database import Database

EditKind = Literal["drop", "restore", "text", "send_back", "stance"]


class Edit(Record):
    snapshot_id: str
    seen: str
    """The hash of the draft that the reviewer read."""
    kind: EditKind
    reviewer: str
    number: int | None = None
    chapter: Chapter | None = None
    """As the edit left it. Storing the result spares a rerun the model call, and gives the same bytes."""
    note: str | None = None
    made_at: datetime | None = None


def save_edit(db: Database, edition: str, edit: Edit) -> None:
    chapter = edit.chapter
    row = dict(edit) | {
        "edition": edition,
        "chapter": chapter.model_dump_json() if chapter else None,
        "post_ids": chapter.sources if chapter else [],
    }
    db.execute(
        "INSERT INTO review_edits (edition, snapshot_id, seen, kind, number, chapter, note, reviewer, post_ids, "
        "made_at) VALUES (%(edition)s, %(snapshot_id)s, %(seen)s, %(kind)s, %(number)s, %(chapter)s, %(note)s, "
        "%(reviewer)s, %(post_ids)s, coalesce(%(made_at)s, now()))",
        row,
    )


def edits_of(db: Database, edition: str) -> list[Edit]:
    """Of every snapshot, oldest first."""
    rows = db.rows(
        "SELECT snapshot_id, seen, kind, reviewer, number, chapter::json, note, made_at FROM review_edits "
        "WHERE edition = %s ORDER BY edit_id",
        [edition],
    )
    return [Edit.model_validate(row._asdict()) for row in rows]


def standing_edits(edits: Iterable[Edit], snapshot_id: str) -> dict[int, Edit]:
    """By chapter number."""
    latest = {edit.number: edit for edit in edits if edit.snapshot_id == snapshot_id and edit.number is not None}
    return {number: edit for number, edit in sorted(latest.items()) if edit.kind != "restore"}


def as_edited(chapters: Sequence[Chapter], edits: Iterable[Edit], snapshot_id: str) -> list[Chapter]:
    """Chapters keep the outline's numbers, by which figures, feedback and later edits name them."""
    changed = {number: edit.chapter for number, edit in standing_edits(edits, snapshot_id).items()}
    return [kept for chapter in chapters if (kept := changed.get(chapter.number, chapter))]
