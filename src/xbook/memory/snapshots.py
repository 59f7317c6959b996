"""Stored snapshots, and the chapters written from them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from xbook.book.edition import Chapter
from xbook.book.snapshot import ChapterPlan, Material, Snapshot
from xbook.errors import NothingToPublish, TransientError, XbookError
from xbook.memory.plans import refuse_expired
from xbook.memory.posts import as_printed, load_posts
from xbook.storage.artifacts import draft_folder
from xbook.storage.database import Database
from xbook.storage.store import Store
from xbook.storage.writes import upsert

DraftStage = Literal["extractive", "written", "edited"]

_CURRENT = "FROM editions JOIN snapshots USING (edition, snapshot_id) WHERE edition = %s"


def edition_lock(edition: str) -> str:
    return f"edition {edition}"


def snapshot_under(db: Database, edition: str, fingerprint: str) -> Snapshot | None:
    body = db.value("SELECT body FROM snapshots WHERE edition = %s AND fingerprint = %s", [edition, fingerprint])
    return Snapshot.model_validate_json(body) if body else None


def save_snapshot(db: Database, snapshot: Snapshot, fingerprint: str) -> None:
    if db.value("SELECT 1 FROM forgotten_posts WHERE post_id = ANY(%s)", [snapshot.post_ids()]):
        raise TransientError(
            f"Edition {snapshot.edition} was outlined from a post that is now forgotten. "
            "Run that `xbook forget` again, then the edition."
        )
    row = {
        "edition": snapshot.edition,
        "fingerprint": fingerprint,
        "snapshot_id": snapshot.snapshot_id,
        "body": snapshot.model_dump_json(),
        "post_ids": snapshot.post_ids(),
    }
    upsert(db, "snapshots", ["edition", "fingerprint"], [row])


def make_current(store: Store, edition: str, fingerprint: str | None) -> None:
    """Drops whatever was drafted from another snapshot. With no fingerprint, the edition has none."""
    with store.db.transaction(lock=edition_lock(edition)):
        select = "SELECT snapshot_id FROM snapshots WHERE edition = %s AND fingerprint = %s"
        named = {"edition": edition, "id": store.db.value(select, [edition, fingerprint])}
        store.db.execute("UPDATE editions SET lost_draft = false WHERE edition = %(edition)s AND lost_draft", named)
        other = "edition = %(edition)s AND snapshot_id IS DISTINCT FROM %(id)s"
        if store.db.execute(f"UPDATE editions SET snapshot_id = %(id)s, updated_at = now() WHERE {other}", named):
            store.db.execute(f"DELETE FROM chapter_drafts WHERE {other}; DELETE FROM drafts WHERE {other}", named)
            store.artifacts.delete(draft_folder(edition))


def current_snapshot(db: Database, edition: str) -> tuple[Snapshot, str, datetime]:
    """The snapshot, its stored id and the time at which it was taken."""
    refuse_expired(db, edition)
    row = db.row(f"SELECT body, snapshot_id, snapshots.updated_at {_CURRENT}", [edition])
    if row is None:
        raise NothingToPublish(f"Edition {edition} has no outline: the task synthesize says why.")
    return Snapshot.model_validate_json(row.body), row.snapshot_id, row.updated_at


def material_for(db: Database, snapshot: Snapshot, chapter: ChapterPlan | None = None) -> Material:
    return Material(snapshot, as_printed(db, load_posts(db, snapshot.post_ids(chapter)), snapshot.account_ids))


def save_chapter(db: Database, edition: str, snapshot_id: str, stage: DraftStage, chapter: Chapter) -> None:
    row = {
        "edition": edition,
        "number": chapter.number,
        "stage": stage,
        "snapshot_id": snapshot_id,
        "body": chapter.model_dump_json(),
        "post_ids": chapter.sources,
    }
    with db.transaction(lock=edition_lock(edition)):
        require_current(db, edition, snapshot_id)
        upsert(db, "chapter_drafts", ["edition", "number", "stage"], [row])


def load_chapter(db: Database, edition: str, number: int, stage: DraftStage) -> Chapter:
    body = db.value(
        "SELECT body FROM chapter_drafts JOIN editions USING (edition, snapshot_id) "
        "WHERE edition = %s AND number = %s AND stage = %s",
        [edition, number, stage],
    )
    if body is None:
        raise XbookError(
            f"Chapter {number} of edition {edition} has not been {stage} from the current outline. "
            "Clear the task synthesize, with its downstream."
        )
    return Chapter.model_validate_json(body)


def save_round(
    db: Database, material: Material, number: int, turn: int, draft: BaseModel, critique: BaseModel | None
) -> None:
    """Turn 0 is the first draft. Saving a draft with no critique keeps the critique that it already has."""
    snapshot = material.snapshot
    key = {"edition": snapshot.edition, "snapshot_id": snapshot.snapshot_id, "number": number, "round": turn}
    row = key | {"draft": draft.model_dump_json(), "post_ids": list(material.posts)}
    upsert(db, "chapter_rounds", list(key), [row | {"critique": critique.model_dump_json()} if critique else row])


def first_draft(db: Database, snapshot: Snapshot, number: int) -> object:
    select = "SELECT draft FROM chapter_rounds WHERE (edition, snapshot_id, number, round) = (%s, %s, %s, 0)"
    return db.value(select, [snapshot.edition, snapshot.snapshot_id, number])


def require_current(db: Database, edition: str, snapshot_id: str) -> None:
    if db.value("SELECT snapshot_id FROM editions WHERE edition = %s", [edition]) != snapshot_id:
        raise XbookError(
            f"Another run gave edition {edition} a new outline meanwhile. "
            "Let that run finish, or clear the task synthesize with its downstream."
        )
