"""The templates of the newsletter, the library and the feed."""

import hashlib
from functools import cache

from jinja2 import Environment

from xbook.book.short_text import one_line
from xbook.book.text import closed_up
from xbook.book.wording import counted
from xbook.render.template_folders import environment_for
from xbook.resources import bundled

_FOLDER = bundled("include") / "templates" / "outlets"


def filled(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.jinja").render(values)


def templates_digest() -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(_FOLDER.iterdir()))).hexdigest()


@cache
def _environment() -> Environment:
    environment = environment_for(_FOLDER)
    environment.filters |= {"closed_up": closed_up, "counted": counted, "line": one_line, "printable": _printable}
    environment.filters["by_post"] = lambda sources: {source.post_id: source for source in sources}
    return environment


def _printable(text: str) -> str:
    """Keeps the spaces that join a span to its neighbours."""
    return one_line(f"|{text}|")[1:-1]
