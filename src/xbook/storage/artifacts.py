"""Raw files, drafts and books, by key."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from xbook.errors import TransientError


def raw_key(handle: str, edition: str) -> str:
    return f"raw_data/{handle}/{edition}.json"


def draft_folder(edition: str) -> str:
    return f"drafts/{edition}"


def book_folder(edition: str) -> str:
    return f"books/{edition}"


def revision_folder(edition: str, revision: int) -> str:
    return f"books/{edition}/revisions/{revision}"


class Artifacts:
    def __init__(self, root: Path) -> None:
        self._root = root

    def location(self, key: str) -> str:
        return str(self._root / key)

    def read(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def write(self, key: str, content: bytes) -> None:
        """A reader sees the old content or the new, never a part."""
        path = self._root / key
        partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
        try:
            if self.read(key) == content:
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            raise TransientError(
                f"Cannot write {path}: {error.strerror}. Check the folder's permissions and free space."
            ) from error

    def delete(self, key: str) -> None:
        """A file, or a folder with all in it."""
        path = self._root / key
        with suppress(FileNotFoundError, NotADirectoryError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def keys(self, folder: str) -> list[str]:
        files = (self._root / folder).rglob("[!.]*")
        return sorted(file.relative_to(self._root).as_posix() for file in files if file.is_file())
