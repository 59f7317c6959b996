"""Artifacts in a folder."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from xbook.errors import TransientError


class Folder:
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
        path = self._root / key
        with suppress(FileNotFoundError, NotADirectoryError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def keys(self, folder: str) -> list[str]:
        files = (self._root / folder).rglob("[!.]*")
        return sorted(file.relative_to(self._root).as_posix() for file in files if file.is_file())
