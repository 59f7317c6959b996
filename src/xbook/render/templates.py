"""Fills the templates of a book's formats."""

from functools import cache

from jinja2 import Environment

from xbook.book.edition import Book
from xbook.book.text import closed_up
from xbook.render import markdown
from xbook.render.characters import lines_of, printable
from xbook.render.contents import sections_of
from xbook.render.front_matter import FrontMatter
from xbook.render.template_folders import environment_for
from xbook.resources import bundled

_MARKDOWN = "book.md.jinja"


@cache
def _environment() -> Environment:
    environment = environment_for(bundled("include") / "templates")
    environment.filters |= {
        "closed_up": closed_up,
        "lines": lines_of,
        "md": markdown.escaped,
        "md_label": markdown.label,
        "md_address": markdown.address,
        "md_block_quote": markdown.block_quote_lines,
        "md_spans": markdown.spans_as_markdown,
    }
    return environment


def context_of(book: Book) -> dict[str, object]:
    return {"book": book, "front": FrontMatter(book), "sections": sections_of(book)}


def filled(name: str, **context: object) -> str:
    """Markdown keeps every character of a quote, since `xbook check` compares it with the post."""
    text = _environment().get_template(name).render(context)
    return text if name == _MARKDOWN else printable(text)
