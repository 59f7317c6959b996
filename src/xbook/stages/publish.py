"""Makes an edition's draft its current revision. It trusts no earlier task: it checks quotes and verdict itself."""

from xbook.book.checks import quote_faults
from xbook.book.edition import Book
from xbook.book.text import cited_in, quotes_in
from xbook.errors import XbookError
from xbook.memory.drafts import published_book, standing
from xbook.memory.snapshots import current_snapshot, edition_lock, material_for
from xbook.memory.tombstones import load_tombstones
from xbook.render.files import FILE_NAMES, write_book
from xbook.render.short import SHORT_FILES
from xbook.storage.artifacts import book_folder, draft_folder, revision_folder
from xbook.storage.database import Database
from xbook.storage.store import Store

_NAMES = (*SHORT_FILES, *FILE_NAMES)


def publish_edition(store: Store, edition: str) -> int:
    """Returns the revision's number. Publishing again changes nothing, but mends missing files."""
    db = store.db
    with db.transaction(lock=edition_lock(edition)):
        draft = standing(store, edition)
        if not draft.may_publish:
            raise XbookError(
                f"Edition {edition} is {draft.state}, and only a verdict releases it. "
                f"Read {store.artifacts.location(draft_folder(edition))}, then run `xbook review approve {edition}`."
            )
        if draft.state != "published":
            require_true_quotes(db, draft.book)
            _write_revision(store, draft.book)
            _make_current(db, draft.book)
    # Apart from the commit above, so that the row is there before any reader sees the files.
    with db.transaction(lock=edition_lock(edition)):
        book = published_book(db, edition) or draft.book
        _copy_current(store, book)
        if draft.book.content_hash == db.value("SELECT content_hash FROM drafts WHERE edition = %s", [edition]):
            store.artifacts.delete(draft_folder(edition))
    return book.revision.number


def require_true_quotes(db: Database, book: Book) -> None:
    snapshot, _, _ = current_snapshot(db, book.edition)
    posts = material_for(db, snapshot).posts
    if any(map(load_tombstones(db).has_post, posts.values())):
        raise XbookError(
            f"Edition {book.edition} draws on a post whose forgetting has not finished. "
            "Run that `xbook forget` again, then the edition."
        )
    faults = quote_faults(quotes_in(book.checked_blocks), posts)
    faults += [
        f"post {post_id} is not in the store" for post_id in cited_in(book.checked_blocks) if post_id not in posts
    ]
    if faults:
        raise XbookError(
            f"Edition {book.edition} cannot be published, approved or not: {faults[0]}. Run it again with refresh."
        )


def _make_current(db: Database, book: Book) -> None:
    named = {
        "edition": book.edition,
        "revision": book.revision.number,
        "title": book.title,
        "engine": book.engine,
        "words": book.word_count,
        "score": book.evaluation.overall if book.evaluation else 0,
        "now": db.now,
    }
    db.execute(
        "UPDATE revisions SET is_current = false, replaced_at = %(now)s WHERE edition = %(edition)s AND is_current;"
        "INSERT INTO revisions (edition, revision, is_current, content_hash, book, title, engine, word_count, "
        "overall_score, post_ids, subjects, known_at, published_at) "
        "SELECT edition, %(revision)s, true, content_hash, book, %(title)s, %(engine)s, %(words)s, "
        "%(score)s, post_ids, subjects, known_at, %(now)s FROM drafts WHERE edition = %(edition)s",
        named,
    )
    db.execute_many(
        "INSERT INTO chapters (edition, revision, chapter, title, theme_id, word_count, post_ids) VALUES %s",
        [
            (
                book.edition,
                book.revision.number,
                part.number,
                part.title,
                part.theme_id,
                part.word_count,
                part.sources,
            )
            for part in book.chapters
        ],
    )


def _write_revision(store: Store, book: Book) -> None:
    """Not a copy of the draft's files, which nothing checks, and which anyone may have changed since."""
    write_book(store.artifacts, revision_folder(book.edition, book.revision.number), book)


def _copy_current(store: Store, book: Book) -> None:
    artifacts, folder = store.artifacts, revision_folder(book.edition, book.revision.number)
    if any(artifacts.read(f"{folder}/{name}") is None for name in _NAMES):
        _write_revision(store, book)
    for name in _NAMES:
        artifacts.write(f"{book_folder(book.edition)}/{name}", artifacts.read(f"{folder}/{name}") or b"")
