"""A book as EPUB 3."""

import io
import uuid
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from xbook.book.edition import Book, revised_at
from xbook.book.text import Paragraph, cited_in
from xbook.render.contents import sections_of
from xbook.render.templates import context_of, filled

_UNIX, _READABLE = 3, 0o644 << 16


def as_epub(book: Book) -> bytes:
    sections = {section.anchor: section for section in sections_of(book)}
    pages = ["title", "contents", *(["brief"] if book.chapters else []), *sections, "coverage", "sources", "making"]
    cited = {anchor: section.cited for anchor, section in sections.items()}
    cited["brief"] = cited_in(Paragraph(spans=chapter.summary) for chapter in book.chapters)
    context = context_of(book) | {
        "pages": pages,
        "by_anchor": sections,
        "cited_on": {post_id: page for page in reversed(cited) for post_id in cited[page]},
        # The same for every revision, so that a reader's library replaces the old one.
        "identifier": uuid.uuid5(uuid.NAMESPACE_URL, f"xbook:{book.edition}:{book.title}").urn,
        "modified": revised_at(book.window.end, book.revision.number),
    }
    files = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": filled("epub/container.xml"),
        "book/package.opf": filled("epub/package.opf.jinja", **context),
        "book/book.css": filled("book.css") + filled("epub/reader.css"),
        **{f"book/{page}.xhtml": filled("epub/page.xhtml.jinja", page=page, **context) for page in pages},
    }
    packed = io.BytesIO()
    with ZipFile(packed, "w") as archive:
        for name, text in files.items():
            entry = ZipInfo(name)
            entry.create_system, entry.external_attr = _UNIX, _READABLE
            archive.writestr(entry, text, ZIP_STORED if name == "mimetype" else ZIP_DEFLATED)
    return packed.getvalue()
