"""Each edition's finished draft, and whether it may be published."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from xbook.book.edition import Book
from xbook.config.anthology import theme_of
from xbook.config.calendar import days_of, is_anthology
from xbook.errors import InputError, XbookError
from xbook.storage.database import Database
from xbook.storage.store import Store
from xbook.storage.writes import upsert

State = Literal["passed", "published", "approved", "held", "rejected"]

_SHORTEST_HASH = 8
_VERDICT_ON_ANOTHER_DRAFT = """
SELECT reviewer, verdict FROM verdicts WHERE edition = %s AND content_hash <> %s AND NOT EXISTS (
    SELECT FROM revisions WHERE revisions.edition = verdicts.edition AND published_at > decided_at)
ORDER BY verdict_id DESC LIMIT 1
"""


class StaleDraft(InputError):
    """The draft, or the verdict on it, is no longer what the reviewer saw."""


@dataclass(frozen=True)
class Standing:
    state: State
    reasons: list[str]
    book: Book

    @property
    def may_publish(self) -> bool:
        return self.state in ("passed", "published", "approved")


def save_draft(db: Database, book: Book, snapshot_id: str, subjects: Collection[str], known_at: datetime) -> None:
    row = {
        "edition": book.edition,
        "snapshot_id": snapshot_id,
        "content_hash": book.content_hash,
        "book": book.to_json(),
        "post_ids": [source.post_id for source in book.sources],
        "subjects": sorted(subjects),
        "known_at": known_at,
    }
    upsert(db, "drafts", ["edition"], [row])
    latest = "FROM draft_history WHERE edition = %(edition)s ORDER BY draft_id DESC"
    if db.value(f"SELECT content_hash {latest}", row) != book.content_hash:
        db.execute(
            "INSERT INTO draft_history (edition, content_hash, book, post_ids) "
            "VALUES (%(edition)s, %(content_hash)s, %(book)s, %(post_ids)s);"
            f"DELETE FROM draft_history WHERE draft_id IN (SELECT draft_id {latest} OFFSET 2)",
            row,
        )


def previous_draft(db: Database, book: Book) -> Book | None:
    select = "SELECT book FROM draft_history WHERE edition = %s AND content_hash <> %s ORDER BY draft_id DESC"
    stored = db.value(select, [book.edition, book.content_hash])
    return Book.model_validate_json(stored) if stored else None


def has_draft(db: Database, edition: str) -> bool:
    return bool(db.value("SELECT 1 FROM drafts WHERE edition = %s", [edition]))


def lost_drafts(db: Database) -> dict[str, str]:
    """By edition, what to tell of each draft that a forgotten post took with it."""
    return {
        edition: f"Edition {edition} lost its draft, which drew on something forgotten. {_how_to_redraft(edition)}"
        for edition in db.column("SELECT edition FROM editions WHERE lost_draft AND NOT expired ORDER BY 1")
    }


def _how_to_redraft(edition: str) -> str:
    first, last = days_of(edition)
    theme = f" --theme {theme_id}" if (theme_id := theme_of(edition)) else ""
    command = f"anthology --from {first} --to {last}{theme}" if is_anthology(edition) else f"run --date {edition}"
    return f"Clear its task synthesize with its downstream, or run `xbook {command}`."


def why_no_draft(db: Database, edition: str) -> str:
    unknown = f"Edition {edition} has no draft, unless one is being made. {_how_to_redraft(edition)}"
    return lost_drafts(db).get(edition, unknown)


def draft_as_seen(store: Store, edition: str, content: str | None) -> Standing:
    """`content` is the start of the hash of the draft that the reviewer read."""
    if not has_draft(store.db, edition):
        raise InputError(f"{why_no_draft(store.db, edition)} `xbook review list` shows those that wait.")
    draft = standing(store, edition)
    if content is not None and not (len(content) >= _SHORTEST_HASH and draft.book.content_hash.startswith(content)):
        raise StaleDraft(f"Edition {edition} is no longer the draft {content[:12]}. Read the new draft first.")
    return draft


def standing(store: Store, edition: str) -> Standing:
    """The latest verdict on this very content decides. Without one, the evaluation does.

    Once a person has judged a draft, though, no rewriting of it is published unread.
    """
    stored = store.db.value("SELECT book FROM drafts WHERE edition = %s", [edition])
    if stored is None:
        raise XbookError(why_no_draft(store.db, edition))
    book = Book.model_validate_json(stored)
    content = [edition, book.content_hash]
    reasons = list(book.evaluation.review_reasons) if book.evaluation else ["It has not been evaluated."]
    if store.db.value("SELECT 1 FROM revisions WHERE edition = %s AND content_hash = %s AND is_current", content):
        return Standing("published", reasons, book)
    if not reasons and (other := store.db.row(_VERDICT_ON_ANOTHER_DRAFT, content)):
        reasons = [f"{other.reviewer} {other.verdict} an earlier draft of this edition."]
    verdict = store.db.value(
        "SELECT verdict FROM verdicts WHERE edition = %s AND content_hash = %s ORDER BY verdict_id DESC",
        content,
    )
    return Standing(verdict or ("held" if reasons else "passed"), reasons, book)


def published_book(db: Database, edition: str) -> Book | None:
    stored = db.value("SELECT book FROM revisions WHERE edition = %s AND is_current", [edition])
    return Book.model_validate_json(stored) if stored else None


def published_subjects(db: Database, edition: str) -> list[str]:
    """Of this edition's earlier revisions, and of every edition before it."""
    select = "SELECT DISTINCT unnest(subjects) FROM revisions WHERE edition = %s OR last_day(edition) <= last_day(%s)"
    return sorted(db.column(select, [edition, edition]))


def quoted_fragments(db: Database, post_ids: Collection[str]) -> dict[str, list[str]]:
    """By post id, each part of a sentence that a draft or a revision has quoted."""
    select = """
        SELECT quote ->> 'post_id', array_agg(DISTINCT quote ->> 'text')
        FROM (SELECT book, post_ids FROM revisions UNION ALL SELECT book, post_ids FROM drafts) books,
            jsonb_path_query(book::jsonb, '$.chapters[*].quotes[*] ? (@.fragment == true)') quote
        WHERE post_ids && %s::text[] GROUP BY 1
    """
    return dict(db.rows(select, [list(post_ids)]))
