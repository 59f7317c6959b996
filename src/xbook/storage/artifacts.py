"""Raw files, drafts and books, by key."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from xbook.storage.bucket import Bucket
from xbook.storage.folder import Folder

Place = Folder | Bucket


def raw_key(handle: str, edition: str) -> str:
    return f"raw_data/{handle}/{edition}.json"


def draft_folder(edition: str) -> str:
    return f"drafts/{edition}"


def book_folder(edition: str) -> str:
    return f"books/{edition}"


def revision_folder(edition: str, revision: int) -> str:
    return f"books/{edition}/revisions/{revision}"


class Artifacts:
    def __init__(self, root: Path | Callable[[], Place]) -> None:
        """A folder, or a function that finds the place on first use: most commands never need it."""
        self._root = root

    @cached_property
    def _place(self) -> Place:
        return Folder(self._root) if isinstance(self._root, Path) else self._root()

    def switch_to(self, place: Place) -> None:
        """No file moves."""
        self._place = place

    def location(self, key: str) -> str:
        """A path or an s3:// address, for people to read."""
        return self._place.location(key)

    def read(self, key: str) -> bytes | None:
        return self._place.read(key)

    def write(self, key: str, content: bytes) -> None:
        """A reader sees the old content or the new, never a part. The same content is not written again."""
        self._place.write(key, content)

    def delete(self, key: str) -> None:
        """A file, or a folder with all in it. A book's book.json goes first, so whoever finds it finds the rest."""
        if key.startswith(("books/", "drafts/")):
            self._place.delete(f"{key}/book.json")
        self._place.delete(key)

    def keys(self, folder: str) -> list[str]:
        """Of every file below the folder, but those whose name starts with a dot."""
        return self._place.keys(folder)

    def folders(self, folder: str) -> list[str]:
        """The names of those directly in it, also of any that `keys` finds nothing in."""
        return self._place.folders(folder)
