"""Snapshots, drafts and what reviewers wrote. A draft cannot outlive its snapshot, so the edition is run again."""

import numpy as np

from xbook.memory.drafts import standing
from xbook.memory.posts import load_posts
from xbook.memory.vectors import packed, stored_model
from xbook.storage.artifacts import draft_folder, revision_folder
from xbook.storage.database import Database
from xbook.storage.store import Store
from xbook.upkeep.forgetting.books import without_forgotten
from xbook.upkeep.forgetting.removal import REMOVED, Removal
from xbook.upkeep.forgetting.tables import tables_with
from xbook.upkeep.forgetting.themes import mean_vector, title_for

_BODIES = {
    "chapter_rounds": "jsonb_build_array(draft, critique)::text",
    "chapter_drafts": "body",
    "draft_history": "book",
    "drafts": "book",
    "snapshots": "body",
}
_SEARCHED = _BODIES | {"review_edits": "coalesce(chapter, 'null')"}
# Any other table with `post_ids` loses the rows that name a post.
_MENDED_ELSEWHERE = ("analyses", "chapters", "feedback", "fetched_posts", "model_calls", "review_edits", "revisions")
_NOTES = (
    ("verdicts", "reason"),
    ("feedback", "note"),
    ("review_edits", "note"),
    ("account_failures", "message"),
    ("fetches", "reason"),
)


def unpublished_editions(db: Database) -> set[str]:
    """Those with an outline or a draft that is not their current revision."""
    return set(
        db.column(
            "SELECT edition FROM editions WHERE snapshot_id IS NOT NULL "
            "EXCEPT SELECT edition FROM drafts JOIN revisions USING (edition, content_hash) WHERE is_current"
        )
    )


def drop_working_rows(store: Store, removal: Removal, unpublished: set[str]) -> list[str]:
    """Returns those of the `unpublished` editions that lost their outline."""
    db = store.db
    editions = {edition for table in _SEARCHED for edition in _editions_holding(db, removal, table)}
    editions |= removal.stale_in.keys()
    for edition in set(db.column("SELECT edition FROM drafts")) - editions:
        draft = standing(store, edition).book
        editions.update([edition] if without_forgotten(db, removal, draft) != draft else [])
    chosen = [sorted(editions)]
    db.execute("UPDATE editions SET snapshot_id = NULL, updated_at = now() WHERE edition = ANY(%s)", chosen)
    for table in _BODIES:
        db.execute(f"DELETE FROM {table} WHERE edition = ANY(%s)", chosen)
    # The rows stay, so that the next draft is held for having lost a reviewer's changes. They leave their snapshot,
    # which may come back the same, since an edit with no chapter would then drop it.
    db.execute(
        "UPDATE review_edits SET (snapshot_id, chapter, post_ids) = ('', NULL, '{}') "
        "WHERE edition = ANY(%s) AND chapter IS NOT NULL",
        chosen,
    )
    for edition in editions:
        store.artifacts.delete(draft_folder(edition))
        # A publish that was cut short leaves the files of a revision that has no row.
        latest = db.value("SELECT coalesce(max(revision), 0) FROM revisions WHERE edition = %s", [edition])
        store.artifacts.delete(revision_folder(edition, latest + 1))
    for table in set(tables_with(db, "post_ids")).difference(_MENDED_ELSEWHERE):
        db.execute(f"DELETE FROM {table} WHERE post_ids && %s::text[]", [removal.touched])
    _mend_feedback(db, removal)
    undrafted = sorted(editions & unpublished)
    db.execute("UPDATE editions SET lost_draft = true WHERE edition = ANY(%s)", [undrafted])
    # The loss and the next draft's wait are news, whatever was told before.
    db.execute("DELETE FROM alerts WHERE kind = 'review' AND split_part(subject, ' ', 1) = ANY(%s)", [undrafted])
    return undrafted


def _editions_holding(db: Database, removal: Removal, table: str) -> set[str]:
    editions = set(db.column(f"SELECT edition FROM {table} WHERE post_ids && %s::text[]", [removal.touched]))
    for edition in set(db.column(f"SELECT edition FROM {table}")) - editions:
        bodies = db.column(f"SELECT {_SEARCHED[table]} FROM {table} WHERE edition = %s", [edition])
        editions.update([edition] if any(map(removal.shows_in_json, bodies)) else [])
    return editions


def _mend_feedback(db: Database, removal: Removal) -> None:
    """The story stays unwanted, and is known from then on by its other posts."""
    for row in db.rows("SELECT * FROM feedback WHERE post_ids && %s::text[]", [removal.touched]):
        kept = [post_id for post_id in row.post_ids if post_id not in removal.tombstones.post_ids]
        title = title_for(db, kept) if removal.gave(row.title, (row.edition, row.theme_id)) else row.title
        said = " ".join(f"{post.text} {post.context}" for post in load_posts(db, kept).values()).lower()
        words = [word for word in row.words if word[:-1] in said and not removal.tombstones.has_handle(word)]
        mean = mean_vector(db, kept, title)
        db.execute(
            "UPDATE feedback SET (post_ids, title, words, model, direction) = (%s, %s, %s, %s, %s) "
            "WHERE feedback_id = %s",
            [kept, title, words, stored_model(db), packed(mean / np.linalg.norm(mean)), row.feedback_id],
        )


def clean_notes(db: Database, removal: Removal) -> None:
    """A note that repeats the words goes whole. In any other, and in other accounts' profiles, handles are blanked."""
    profiles = [(table, column) for table in ("profiles", "profile_observations") for column in ("display_name", "bio")]
    for table, column in (*_NOTES, *profiles):
        for text in db.column(f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL"):
            repeats = (table, column) in _NOTES and removal.wording.is_repeated_in(text)
            if (kept := REMOVED if repeats else removal.tombstones.masked(text)) != text:
                db.execute(f"UPDATE {table} SET {column} = %s WHERE {column} = %s", [kept, text])
