"""Each edition's finished draft, and whether it may be published."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from xbook.book.edition import Book
from xbook.errors import XbookError
from xbook.storage.database import Database
from xbook.storage.store import Store
from xbook.storage.writes import upsert

State = Literal["passed", "published", "approved", "held", "rejected"]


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


def standing(store: Store, edition: str) -> Standing:
    """The latest verdict on this very content decides. Without one, the evaluation does."""
    stored = store.db.value("SELECT book FROM drafts WHERE edition = %s", [edition])
    if stored is None:
        raise XbookError(f"Edition {edition} has no draft. Run it, or clear its task evaluate.")
    book = Book.model_validate_json(stored)
    content = [edition, book.content_hash]
    reasons = list(book.evaluation.review_reasons) if book.evaluation else ["It has not been evaluated."]
    if store.db.value("SELECT 1 FROM revisions WHERE edition = %s AND content_hash = %s AND is_current", content):
        return Standing("published", reasons, book)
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
    return sorted(db.column("SELECT DISTINCT unnest(subjects) FROM revisions WHERE edition <= %s", [edition]))


def quoted_fragments(db: Database, post_ids: Collection[str]) -> dict[str, list[str]]:
    """By post id, each part of a sentence that a draft or a revision has quoted."""
    select = """
        SELECT quote ->> 'post_id', array_agg(DISTINCT quote ->> 'text')
        FROM (SELECT book, post_ids FROM revisions UNION ALL SELECT book, post_ids FROM drafts) books,
            jsonb_path_query(book::jsonb, '$.chapters[*].quotes[*] ? (@.fragment == true)') quote
        WHERE post_ids && %s::text[] GROUP BY 1
    """
    return dict(db.rows(select, [list(post_ids)]))
