"""Artifacts in a folder."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from xbook.errors import TransientError

# One to a folder, so that the next change there finds what a killed writer left. It may hold a post's words.
_PARTIAL = ".partial"


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def location(self, key: str) -> str:
        return str(self._root / key)

    def read(self, key: str) -> bytes | None:
        path = self._root / key
        with _explained("read", path), suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return path.read_bytes()
        return None

    def write(self, key: str, content: bytes) -> None:
        path = self._root / key
        with _explained("write", path):
            if self.read(key) == content:
                _sweep(path.parent)
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            with _partial_file(path.parent) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
                path.with_name(_PARTIAL).replace(path)

    def delete(self, key: str) -> None:
        path = self._root / key
        with _explained("delete", path), suppress(FileNotFoundError, NotADirectoryError):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                _sweep(path.parent)
                path.unlink()

    def keys(self, folder: str) -> list[str]:
        # Unlike rglob, it passes over a folder that is deleted meanwhile.
        files = (Path(parent, name) for parent, _, names in os.walk(self._root / folder) for name in names)
        return sorted(file.relative_to(self._root).as_posix() for file in files if not file.name.startswith("."))

    def folders(self, folder: str) -> list[str]:
        return next((sorted(names) for _, names, _ in os.walk(self._root / folder)), [])


@contextmanager
def _explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TransientError(
            f"Cannot {verb} {path}: {error.strerror}. Check the folder's permissions and free space."
        ) from error


@contextmanager
def _partial_file(folder: Path) -> Iterator[BinaryIO]:
    """Empty, and ours alone. It is removed afterwards, unless it was renamed."""
    path = folder / _PARTIAL
    while True:
        with path.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not _is_at(file, path):
                continue  # Whoever held the lock has renamed it.
            try:
                file.truncate(0)
                yield file
            finally:
                if _is_at(file, path):
                    path.unlink()
            return


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _sweep(folder: Path) -> None:
    if (folder / _PARTIAL).exists():
        with _partial_file(folder):
            pass
