"""A file's unpacked bytes, whether it lies on disk, in a zip or under gzip."""

import gzip
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, cast

from xbook.errors import InputError

MAX_FILE_BYTES = 2 * 2**30
CHUNK_BYTES = 2**20

_GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile, NotImplementedError)


@dataclass(frozen=True)
class Document:
    path: PurePath
    """For a zip's member, the zip's path and then the member's."""
    open_packed: Callable[[], IO[bytes]]
    sibling: Callable[[str], "Document | None"]

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _explaining_failure(self.path), self.open_packed() as file:
            is_gzip = file.read(2) == _GZIP
            file.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzip else file

    @cached_property
    def head(self) -> bytes:
        with self.open() as file:
            return file.read(4096)

    @property
    def is_zip(self) -> bool:
        return self.head.startswith(_ZIP)

    def chunks(self) -> Iterator[bytes]:
        """gzip does not say how much it holds, so the limit is kept by counting."""
        size = 0
        with self.open() as file:
            while chunk := file.read(CHUNK_BYTES):
                size += len(chunk)
                refuse_too_large(self.path, size)
                yield chunk


def on_disk(path: Path) -> Document:
    with _explaining_failure(path):
        refuse_too_large(path, path.stat().st_size)
    if not path.is_file():
        raise InputError(f"{path} is not a file. Save the posts in a file, and name that.")

    def sibling(name: str) -> Document | None:
        return on_disk(path.with_name(name)) if path.with_name(name).is_file() else None

    return Document(path, lambda: path.open("rb"), sibling)


class Zip:
    def __init__(self, path: PurePath, file: IO[bytes]) -> None:
        self.path, self.file = path, file
        try:
            self._zip = zipfile.ZipFile(file)
        except ValueError as error:
            raise zipfile.BadZipFile(str(error)) from None
        entries = (entry for entry in self._zip.infolist() if entry.filename and not entry.is_dir())
        self.entries = {PurePosixPath(entry.filename.replace("\\", "/").lstrip("/")): entry for entry in entries}

    @property
    def is_workbook(self) -> bool:
        return PurePosixPath("[Content_Types].xml") in self.entries

    def members(self, names: list[PurePosixPath]) -> list[Document]:
        """Only what is read counts towards the limit: an archive's videos do not."""
        refuse_too_large(self.path, sum(self.entries[name].file_size for name in names))
        return [self._member(name) for name in names]

    def _member(self, name: PurePosixPath) -> Document:
        entry = self.entries[name]
        # zipfile unpacks the other methods with no bound on memory.
        if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{self.path} has a password or an unusual compression. Unzip it, and name the folder.")

        def sibling(other: str) -> Document | None:
            return self.members([name.with_name(other)])[0] if name.with_name(other) in self.entries else None

        return Document(self.path / name, lambda: self._zip.open(entry), sibling)


@contextmanager
def open_zip(document: Document) -> Iterator[Zip]:
    with document.open() as file:
        if isinstance(file, gzip.GzipFile | zipfile.ZipExtFile):
            raise InputError(f"{document} is a zip or workbook within another archive. Unpack it, and name that.")
        yield Zip(document.path, file)


def refuse_too_large(path: PurePath, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of 2 GiB for one file, unpacked. Split it.")


@contextmanager
def _explaining_failure(path: PurePath) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Download or copy it again.") from None
    except UnicodeError:
        raise InputError(f"{path} holds bytes that its encoding does not allow. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check its path and permissions.") from None
