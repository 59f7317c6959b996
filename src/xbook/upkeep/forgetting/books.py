"""Rewrites every revision of every book that holds what is forgotten, in place and with no model."""

from itertools import takewhile

from xbook.book.edition import Book, Chapter
from xbook.book.text import Block, Blocks, Heading, Words, cited_in
from xbook.render.files import write_book
from xbook.storage.artifacts import book_folder, revision_folder
from xbook.storage.database import Database
from xbook.storage.store import Store
from xbook.upkeep.forgetting.prose import Cutter
from xbook.upkeep.forgetting.removal import Removal
from xbook.upkeep.forgetting.scrubbing import Scrubber
from xbook.upkeep.forgetting.themes import title_for

NOTICE = (
    "Something was removed from this edition after it was published, on request or because it is no longer public. "
    "Its counts and scores are from before that."
)

_NO_SUMMARY = (Words(text="Its summary was removed."),)


def rewrite_books(store: Store, removal: Removal) -> list[str]:
    """Returns the folders of the revisions that changed. Oldest first, since later books repeat earlier titles."""
    db, rewritten = store.db, []
    for row in db.rows("SELECT edition, revision, is_current, content_hash FROM revisions ORDER BY 1, 2"):
        stored = db.value("SELECT book FROM revisions WHERE edition = %s AND revision = %s", row[:2])
        old = Book.model_validate_json(stored)
        book = _Rewriter(db, removal, row.edition).book(old)
        if book == old:
            continue
        changes = tuple(dict.fromkeys([*book.revision.changes, NOTICE]))
        book = book.model_copy(update={"revision": book.revision.model_copy(update={"changes": changes})})
        rewritten.append(revision_folder(row.edition, row.revision))
        for folder in [rewritten[-1], book_folder(row.edition)] if row.is_current else rewritten[-1:]:
            write_book(store.artifacts, folder, book)
        _save(db, book, row.revision, row.content_hash)
    return rewritten


class _Rewriter:
    def __init__(self, db: Database, removal: Removal, edition: str) -> None:
        self._db, self._removal, self._edition = db, removal, edition
        self._read_it = edition in removal.editions

    def book(self, book: Book) -> Book:
        """Prose needs whole sentences cut. The scrubber then takes every other field, whatever it is."""
        cutter = Cutter(self._removal, by_model=False)
        chapters = tuple(filter(None, map(self._chapter, book.chapters)))
        prose = {"changes": cutter.blocks(book.changes), "short_items": cutter.blocks(book.short_items)}
        cut = book.model_copy(update={"chapters": chapters, **prose})
        cut = Scrubber(self._removal, read_it=self._read_it).scrubbed(cut)
        if cited_in(cut.blocks) == cited_in(book.blocks):
            return cut
        sources = {source.post_id: source for source in cut.sources}
        cited = enumerate((sources[post_id] for post_id in cited_in(cut.blocks) if post_id in sources), start=1)
        renumbered = tuple(source.model_copy(update={"number": number}) for number, source in cited)
        return cut.model_copy(update={"sources": renumbered})

    def _chapter(self, chapter: Chapter) -> Chapter | None:
        cutter = Cutter(self._removal, by_model=chapter.engine == "model")
        blocks, summary = cutter.blocks(chapter.blocks), cutter.line(chapter.summary)
        if cited_in(chapter.blocks) and not cited_in(blocks):
            self._is_stale(chapter, chapter.title)
            return None
        return chapter.model_copy(
            update={
                "title": self._title(chapter, chapter.title, blocks),
                "summary": summary or (chapter.summary and _NO_SUMMARY),
                "blocks": tuple(
                    self._titled(chapter, block, blocks[place + 1 :]) for place, block in enumerate(blocks)
                ),
            }
        )

    def _titled(self, chapter: Chapter, block: Block, following: Blocks) -> Block:
        if not isinstance(block, Heading):
            return block
        section = tuple(takewhile(lambda after: not isinstance(after, Heading), following))
        return Heading(text=self._title(chapter, block.text, section))

    def _title(self, chapter: Chapter, title: str, blocks: Blocks) -> str:
        return title_for(self._db, cited_in(blocks)) if self._is_stale(chapter, title) else title

    def _is_stale(self, chapter: Chapter, title: str) -> bool:
        """Notes a title that came from the removed words, since other parts and later books may repeat it."""
        is_stale = self._read_it and self._removal.gave(title, (self._edition, chapter.theme_id))
        self._removal.stale_names.update([title] if is_stale else [])
        return is_stale


def _save(db: Database, book: Book, revision: int, old_hash: str) -> None:
    """The verdict passes to the new content, which holds nothing that the reviewer did not see."""
    named = {
        "edition": book.edition,
        "revision": revision,
        "book": book.to_json(),
        "title": book.title,
        "old": old_hash,
        "new": book.content_hash,
        "words": book.word_count,
        "post_ids": [source.post_id for source in book.sources],
    }
    db.execute(
        "UPDATE revisions SET (book, title, content_hash, word_count, post_ids) = "
        "(%(book)s, %(title)s, %(new)s, %(words)s, %(post_ids)s) "
        "WHERE edition = %(edition)s AND revision = %(revision)s;"
        "UPDATE verdicts SET content_hash = %(new)s WHERE edition = %(edition)s AND content_hash = %(old)s;"
        "DELETE FROM chapters WHERE edition = %(edition)s AND revision = %(revision)s",
        named,
    )
    db.execute_many(
        "INSERT INTO chapters (edition, revision, chapter, title, theme_id, word_count, post_ids) VALUES %s",
        [
            (book.edition, revision, part.number, part.title, part.theme_id, part.word_count, part.sources)
            for part in book.chapters
        ],
    )
