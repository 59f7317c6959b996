"""Which files of a folder or zip may hold posts."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TypeVar

from xbook.errors import InputError

AnyPath = TypeVar("AnyPath", bound=PurePath)

ARCHIVE_PART = re.compile(r"tweets?(?:-part\d+)?\.js", re.I)
ARCHIVE_ACCOUNT = "account.js"
ARCHIVE_PROFILE = "profile.js"
ARCHIVE_NOTES = "note-tweet.js"

# Files that sit beside exports and hold no posts. Anything else in a folder is read or refused.
_NOT_POSTS = (".md", ".rst", ".yaml", ".yml", ".toml", ".jpg", ".jpeg", ".png", ".gif", ".webp", ".mp4")
_LITTER = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|README(?:\.txt)?|LICENSE(?:\.txt)?", re.I)


def list_files(paths: Iterable[Path]) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Name a file or folder of posts.")
        found = [path]
        if path.is_dir():
            inside = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
            found = [path / file for file in worth_reading(inside)]
        if not found:
            raise InputError(f"{path} holds no files. Name a file or folder of posts.")
        files += found
    return list(dict.fromkeys(files))


def worth_reading(relative_paths: Iterable[AnyPath]) -> list[AnyPath]:
    files = sorted(
        file
        for file in relative_paths
        if file.suffix.lower() not in _NOT_POSTS and not any(map(_LITTER.fullmatch, file.parts))
    )
    archives = {file.parent for file in files if ARCHIVE_PART.fullmatch(file.name)}
    return [file for file in files if not any(_is_rest_of_archive(file, data) for data in archives)]


def signature(files: Sequence[Path], *settings: object) -> str:
    """Changes whenever one of the files does, or the settings that they are read with."""
    stats = [
        (str(file), (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        for file in (*files, *filter(Path.exists, companions(files)))
    ]
    return hashlib.sha256(repr((stats, settings)).encode()).hexdigest()


def digest(files: Sequence[Path]) -> list[tuple[str, str]]:
    return [(str(file), _digest(file)) for file in (*files, *filter(Path.exists, companions(files)))]


def companions(files: Iterable[AnyPath]) -> list[AnyPath]:
    """The files that may be opened with an archive's posts."""
    names = (ARCHIVE_ACCOUNT, ARCHIVE_PROFILE, ARCHIVE_NOTES)
    return [file.with_name(name) for file in files if file.suffix.lower() == ".js" for name in names]


def _digest(path: Path) -> str:
    """Empty for what the reader will refuse, and explain."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _is_rest_of_archive(file: PurePath, data: PurePath) -> bool:
    """An account archive also holds private messages, likes and deleted posts, which are never opened."""
    if file.parent == data and file.suffix.lower() == ".js":
        return not ARCHIVE_PART.fullmatch(file.name)
    is_media = file.parent.parent == data and file.parent.name.endswith("_media")
    return is_media or file.is_relative_to(data.parent / "assets") or file == data.parent / "Your archive.html"
