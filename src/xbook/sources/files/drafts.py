"""What the readers of all forms are given, and what they give back."""

import logging
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from xbook.config.accounts import Author
from xbook.config.files import FileSource
from xbook.posts import Profile
from xbook.sources.rows import Entry

log = logging.getLogger(__name__)

NO_AUTHOR = "it names no author"

_AUTHOR: TypeAdapter[str] = TypeAdapter(Author)


class Draft(NamedTuple):
    """Enough of a row to tell whether it is wanted. Most are not, and `build` is most of the cost."""

    place: str
    handle: str
    network_id: str | None
    post_id: str
    posted_at: datetime
    build: Callable[[], Entry]


class FileProblem(ValueError):
    """Found in one row but true of the rest, so it is told once."""


class Setting:
    """The config's word on files, and the warnings given so far: some files are gone through twice."""

    def __init__(self, source: FileSource) -> None:
        self.source = source
        self._warned: set[tuple[str, str]] = set()

    def warn_once(self, file: object, topic: str, message: str) -> None:
        if (str(file), topic) not in self._warned:
            self._warned.add((str(file), topic))
            log.warning("%s", message)

    def author_of(self, path: PurePath) -> Profile | None:
        """The nearest name wins: the file's, then its folders'."""
        named = {name.lower().strip("/"): handle for name, handle in self.source.authors.items()}
        for entry in (path, *path.parents):
            for name, handle in named.items():
                if f"/{entry.as_posix().lower()}".endswith(f"/{name}"):
                    return Profile(handle=handle)
        return Profile(handle=self.source.author) if self.source.author else None


def no_author(other_fix: str) -> FileProblem:
    return FileProblem(f"{NO_AUTHOR}. {other_fix}, or say who wrote the file with source.author in the config")


def handle_from(value: object) -> str:
    if type(value) is not str and type(value) is not int:
        raise ValueError("it has no handle. Add its author's, or remove the row")
    return _checked_handle(str(value)[:300])


@lru_cache(maxsize=4096)
def _checked_handle(value: str) -> str:
    try:
        return _AUTHOR.validate_python(value)
    except ValidationError:
        raise ValueError(
            f"its author {value[:40]!r} is not a handle. Write it as @name, "
            "or name the column of handles in source.columns.handle"
        ) from None
