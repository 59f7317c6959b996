"""A book's files, all from book.json."""

from functools import lru_cache

from xbook.book.edition import Book
from xbook.errors import XbookError
from xbook.render.epub import as_epub
from xbook.render.short import SHORT_FILES, render_short
from xbook.render.templates import context_of, filled
from xbook.storage.artifacts import Artifacts

# book.json comes last, so that a reader who finds it finds the others.
FILE_NAMES = ("book.md", "book.html", "book.pdf", "book.epub", "book.json")


def render(book: Book, name: str) -> str:
    """One of the formats that are text."""
    return book.to_json() if name == "book.json" else filled(f"{name}.jinja", **context_of(book))


def file_of(book: Book, name: str) -> bytes:
    try:
        if name == "book.pdf":
            from xbook.render.pdf import as_pdf

            return as_pdf(book)
        if name in SHORT_FILES:
            return render_short(book, name).encode()
        return as_epub(book) if name == "book.epub" else render(book, name).encode()
    except Exception as error:
        raise XbookError(
            f"Cannot render {name} of edition {book.edition}, so none of its files was written. "
            f"{type(error).__name__}: {error}. Undo any change to include/templates, then run the task again."
        ) from error


def write_book(artifacts: Artifacts, folder: str, book: Book) -> None:
    """Renders every format before it writes any."""
    for name, content in _files(book.to_json()):
        artifacts.write(f"{folder}/{name}", content)


@lru_cache(maxsize=1)
def _files(book_json: str) -> list[tuple[str, bytes]]:
    """One process often writes a book twice: as a draft and a revision, or as a revision and the current one."""
    book = Book.model_validate_json(book_json)
    return [(name, file_of(book, name)) for name in (*SHORT_FILES, *FILE_NAMES)]
