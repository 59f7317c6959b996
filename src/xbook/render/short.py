"""The short editions' files, all from book.json."""

from collections.abc import Sequence

from xbook.book.edition import Book
from xbook.book.short import Form, Part
from xbook.book.short_text import ShortText, by_chapter
from xbook.render.front_matter import FrontMatter
from xbook.render.outlet_templates import filled

SHORT_FILES = ("newsletter.html", "newsletter.txt", "thread.txt", "linkedin.txt")
POST_SEPARATOR = "\n\n---\n\n"


def render_short(book: Book, name: str) -> str:
    if name == "newsletter.html":
        return newsletter_html(book, parts_of(book, "newsletter"), "book.html")
    if name == "newsletter.txt":
        return newsletter_text(book, parts_of(book, "newsletter"), None)
    return short_as_text(book, "thread" if name == "thread.txt" else "linkedin") + "\n"


def parts_of(book: Book, form: Form) -> Sequence[Part]:
    return next((short.parts for short in book.short_editions if short.form == form), ())


def short_as_text(book: Book, form: Form) -> str:
    text, parts = ShortText(book), parts_of(book, form)
    return POST_SEPARATOR.join(text.thread(parts)) if form == "thread" else text.running(parts)


def newsletter_text(book: Book, parts: Sequence[Part], link: str | None) -> str:
    front = FrontMatter(book)
    title, _, body = ShortText(book).running(parts).partition("\n\n")
    paragraphs = [title, link and f"Read the whole edition: {link}", front.revision_note, body, front.coverage_line]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def newsletter_html(book: Book, parts: Sequence[Part], link: str, library: str | None = None) -> str:
    return filled(
        "newsletter.html",
        text=ShortText(book),
        front=FrontMatter(book),
        sections=by_chapter(parts),
        sources={source.post_id: source for source in book.sources},
        link=link,
        library=library,
    )
