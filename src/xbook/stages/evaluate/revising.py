"""Numbers a changed edition, and says what changed."""

from xbook.book.edition import Book, Revision
from xbook.book.text import quotes_in
from xbook.book.wording import abridged, counted, series

_MOST_NAMED = 5


def as_revision(book: Book, published: Book | None) -> Book:
    if published is None:
        return book
    unchanged = book.model_copy(update={"revision": published.revision})
    if unchanged.content_hash == published.content_hash:
        return unchanged
    changes = [*_coverage_changes(published, book), *_content_changes(published, book)]
    revision = Revision(number=published.revision.number + 1, changes=tuple(changes or ["Its wording changed."]))
    return book.model_copy(update={"revision": revision})


def _coverage_changes(old: Book, new: Book) -> list[str]:
    before, after = ({entry.handle: entry.posts for entry in book.coverage if entry.posts} for book in (old, new))
    groups = {
        "It adds {}.": [handle for handle in after if handle not in before],
        "It no longer covers {}.": [handle for handle in before if handle not in after],
        "The posts of {} changed.": [handle for handle in after if before.get(handle, after[handle]) != after[handle]],
    }
    return [frame.format(_names(handles)) for frame, handles in groups.items() if handles]


def _content_changes(old: Book, new: Book) -> list[str]:
    """Counts, not titles: a revision keeps no trace of a chapter that it dropped."""
    changes = []
    if len(old.chapters) != len(new.chapters):
        changes.append(f"It has {counted(len(new.chapters), 'chapter')}, where it had {len(old.chapters)}.")
    if old.style != new.style:
        changes.append(f"Its style is now {new.style}.")
    if old.layout != new.layout:
        changes.append("Its layout changed.")
    before, after = (set(quotes_in(book.blocks)) for book in (old, new))
    if before != after:
        changes.append(f"{counted(len(after - before), 'quote')} came in, and {len(before - after)} went out.")
    return changes


def _names(handles: list[str]) -> str:
    return series(abridged([f"@{handle}" for handle in handles], _MOST_NAMED))
