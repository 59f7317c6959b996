"""A book's files, all from book.json."""

from functools import cache

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from xbook.book.edition import Book
from xbook.book.text import closed_up
from xbook.render import markdown
from xbook.render.front_matter import FrontMatter
from xbook.resources import bundled
from xbook.storage.artifacts import Artifacts

# book.json comes last, so that a reader who finds it finds the others.
FILE_NAMES = ("book.md", "book.html", "book.json")


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(bundled("include") / "templates"),
        autoescape=select_autoescape(["html.jinja"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "closed_up": closed_up,
        "md": markdown.escaped,
        "md_label": markdown.label,
        "md_address": markdown.address,
        "md_block_quote": markdown.block_quote_lines,
        "md_spans": markdown.spans_as_markdown,
    }
    return environment


def render(book: Book, name: str) -> str:
    if name == "book.json":
        return book.to_json()
    return _templates().get_template(f"{name}.jinja").render(book=book, front=FrontMatter(book))


def write_book(artifacts: Artifacts, folder: str, book: Book) -> None:
    """Renders every format before it writes any."""
    for name, content in [(name, render(book, name)) for name in FILE_NAMES]:
        artifacts.write(f"{folder}/{name}", content.encode())
