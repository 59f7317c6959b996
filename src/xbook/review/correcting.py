"""A corrected stance changes the facts under a draft, so the draft is made again, through the DAG's own stages."""

from xbook.book.edition import Chapter
from xbook.errors import XbookError
from xbook.memory.drafts import draft_as_seen
from xbook.memory.edits import Edit, edits_of, save_edit, standing_edits
from xbook.memory.snapshots import current_snapshot, edition_lock, load_chapter
from xbook.review.editing import OpenDraft
from xbook.review.feedback import Stance, correct_stance
from xbook.stages.edit import edit_chapter
from xbook.stages.evaluate import evaluate_edition
from xbook.stages.synthesize import synthesize_edition
from xbook.stages.write import write_chapter
from xbook.storage.store import Store


def correct_and_redraft(draft: OpenDraft, post_id: str, claim_id: str, stance: Stance) -> None:
    store, edition = draft.store, draft.edition
    edits = standing_edits(edits_of(store.db, edition), draft.snapshot_id)
    edited = [(load_chapter(store.db, edition, number, "edited"), edit) for number, edit in edits.items()]
    correct_stance(store, post_id, claim_id, stance, draft.reviewer)
    record = Edit(
        snapshot_id=draft.snapshot_id,
        seen=draft.book.content_hash,
        kind="stance",
        reviewer=draft.reviewer,
        note=f"post {post_id} on {claim_id}: {stance}",
    )
    try:
        with store.db.transaction(lock=edition_lock(edition)):
            draft_as_seen(store, edition, record.seen)
            save_edit(store.db, edition, record)
        # A post of an earlier day is not in the fingerprint, so only a refresh is sure to see the correction.
        for number in synthesize_edition(store, edition, refresh=True):
            write_chapter(store, edition, number)
            edit_chapter(store, edition, number)
        _carry_over(store, edition, edited)
        evaluate_edition(store, edition)
    except XbookError as error:
        raise XbookError(
            f"The stance is corrected, but the draft was not made again: {error}\n"
            f"Run edition {edition} again with refresh."
        ) from error


def _carry_over(store: Store, edition: str, edited: list[tuple[Chapter, Edit]]) -> None:
    """A dropped story stays dropped. Edited text stays only where the chapter under it is unchanged."""
    snapshot, snapshot_id, _ = current_snapshot(store.db, edition)
    chapters = [load_chapter(store.db, edition, plan.number, "edited") for plan in snapshot.outline.chapters]
    with store.db.transaction(lock=edition_lock(edition)):
        for old, edit in edited:
            for new in chapters if edit.snapshot_id != snapshot_id else []:
                is_same_story = (new.theme_id, new.title) == (old.theme_id, old.title)
                if is_same_story and (edit.kind == "drop" or _text(new) == _text(old)):
                    moved = edit.model_copy(update={"snapshot_id": snapshot_id, "number": new.number})
                    save_edit(store.db, edition, moved)


def _text(chapter: Chapter) -> tuple[object, ...]:
    return chapter.number, chapter.summary, chapter.blocks
