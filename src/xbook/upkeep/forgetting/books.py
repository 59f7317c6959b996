"""Rewrites every revision of every book that holds what is forgotten, in place and with no model."""

from collections.abc import Iterator
from itertools import takewhile

from pydantic import BaseModel

from xbook.book.edition import Book, Chapter
from xbook.book.text import Block, Blocks, Citation, Heading, Quote, Words, cited_in
from xbook.config.calendar import is_anthology
from xbook.memory.drafts import published_book
from xbook.render import library
from xbook.render.files import write_book
from xbook.storage.artifacts import book_folder, revision_folder
from xbook.storage.database import Database
from xbook.storage.store import Store
from xbook.upkeep.forgetting.charts import redrawn
from xbook.upkeep.forgetting.prose import Cutter
from xbook.upkeep.forgetting.removal import Removal
from xbook.upkeep.forgetting.scrubbing import Scrubber
from xbook.upkeep.forgetting.themes import UNNAMED, title_for

NOTICE = (
    "Something was removed from this edition after it was published, on request or because it is no longer public. "
    "Its counts and scores are from before that."
)

_NO_SUMMARY = (Words(text="Its summary was removed."),)


def rewrite_books(store: Store, removal: Removal) -> list[str]:
    """Returns the folders of the revisions that changed. Oldest first, since later books repeat earlier titles."""
    db, rewritten = store.db, []
    for edition in db.column("SELECT edition FROM revisions GROUP BY 1 ORDER BY length(edition), 1"):
        revisions = db.column("SELECT revision FROM revisions WHERE edition = %s ORDER BY 1", [edition])
        changed = [revision for revision in revisions if _rewrite(store, removal, edition, revision)]
        # Even where only an older revision changed, since a publish that was cut short leaves that one's copies.
        # Before the next edition, since only the last book's rendering is kept.
        if changed and (current := published_book(db, edition)):
            write_book(store.artifacts, book_folder(edition), current)
        rewritten += [revision_folder(edition, revision) for revision in changed]
    if rewritten and store.artifacts.keys(library.FOLDER):
        library.rebuild_library(store)
    return rewritten


def _rewrite(store: Store, removal: Removal, edition: str, revision: int) -> bool:
    db = store.db
    row = db.row("SELECT book, content_hash FROM revisions WHERE edition = %s AND revision = %s", [edition, revision])
    old = Book.model_validate_json(row.book)
    if (book := without_forgotten(db, removal, old)) == old:
        return False
    changes = tuple(dict.fromkeys([*book.revision.changes, NOTICE]))
    book = book.model_copy(update={"revision": book.revision.model_copy(update={"changes": changes})})
    write_book(store.artifacts, revision_folder(edition, revision), book)
    _save(db, book, revision, row.content_hash)
    return True


def without_forgotten(db: Database, removal: Removal, book: Book) -> Book:
    """Titles are replaced, and charts drawn again. The scrubber takes every other field, whatever it is."""
    retitled = {chapter.number: _chapter(db, removal, book.edition, chapter) for chapter in book.chapters}
    chapters = tuple(filter(None, retitled.values()))
    local, charts = removal.within(book.edition), redrawn(db, removal, book)
    titles = {chapter.theme_id: chapter.title.partition(": ")[0] for chapter in reversed(chapters)}
    stories = tuple(
        story.model_copy(update={"name": titles.get(story.theme_id, UNNAMED)}) if local.shows_in(story.name) else story
        for story in charts.stories
    )
    charts, shorts = charts.model_copy(update={"stories": stories}), book.short_editions
    if len(chapters) < len(book.chapters):
        charts = charts.of_themes(titles)
        shorts = tuple(
            short.model_copy(update={"parts": tuple(p for p in short.parts if retitled.get(p.chapter or 0, True))})
            for short in shorts
        )
    cut = book.model_copy(update={"chapters": chapters, "charts": charts, "short_editions": shorts})
    cut = Scrubber(local, read_it=False).scrubbed(cut)
    return cut if _cited(cut) == _cited(book) else _renumbered(cut)


def _chapter(db: Database, removal: Removal, edition: str, chapter: Chapter) -> Chapter | None:
    """None where nothing that it cited is left."""

    def title(old: str, blocks: Blocks) -> str:
        is_stale = removal.retire(old, (edition, chapter.theme_id)) if edition in removal.editions else False
        is_stale = is_stale or (is_anthology(edition) and old in removal.within(edition).stale_names)
        return title_for(db, cited_in(blocks)) if is_stale or removal.shows_in(old) else old

    def titled(block: Block, following: Blocks) -> Block:
        section = tuple(takewhile(lambda after: not isinstance(after, Heading), following))
        return Heading(text=title(block.text, section)) if isinstance(block, Heading) else block

    cutter = Cutter(removal.within(edition), by_model=chapter.engine == "model")
    blocks, summary = cutter.blocks(chapter.blocks), cutter.line(chapter.summary)
    kept = {
        "title": title(chapter.title, blocks),
        "summary": _NO_SUMMARY if chapter.summary and not summary else summary,
        "blocks": tuple(titled(block, blocks[place + 1 :]) for place, block in enumerate(blocks)),
    }
    return None if cited_in(chapter.blocks) and not cited_in(blocks) else chapter.model_copy(update=kept)


def _cited(book: Book) -> list[str]:
    """In reading order, then any that only some other part of the book still cites."""
    return list(dict.fromkeys([*cited_in(book.blocks), *_cited_anywhere(book)]))


def _cited_anywhere(value: object) -> Iterator[str]:
    if isinstance(value, Quote | Citation):
        yield value.post_id
    elif isinstance(value, BaseModel | tuple):
        for part in value if isinstance(value, tuple) else dict(value).values():
            yield from _cited_anywhere(part)


def _renumbered(book: Book) -> Book:
    sources = {source.post_id: source for source in book.sources}
    cited = enumerate((sources[post_id] for post_id in _cited(book) if post_id in sources), start=1)
    return book.model_copy(update={"sources": tuple(each.model_copy(update={"number": n}) for n, each in cited)})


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
