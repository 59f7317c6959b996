"""Posts from files and folders."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from xbook.config.calendar import Window
from xbook.errors import InputError
from xbook.posts import (
    MAX_EDITION_POSTS,
    MAX_POST_CHARACTERS,
    Embedded,
    Post,
    Profile,
    handle_key,
)
from xbook.sources.forms import read_feed_row, read_row
from xbook.sources.json_file import json_rows
from xbook.sources.rows import Entry, Fault, Row

# Files that sit beside exports and hold no posts. Anything else in a folder is read or refused.
_NOT_POSTS = (".md", ".rst", ".yaml", ".yml", ".toml")


@dataclass
class Reading:
    """Accounts are keyed by `handle_key`, and include those with no post in the window."""

    posts: list[Post] = field(default_factory=list)
    profiles: dict[str, Profile] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)


def list_files(paths: Iterable[Path]) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Name a file or folder of posts.")
        found = sorted(file for file in path.rglob("*") if _may_hold_posts(file, path)) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no files. Name a file or folder of posts.")
        files += found
    return list(dict.fromkeys(files))


def signature(files: Sequence[Path], *settings: object) -> str:
    """Changes whenever one of the files does, or the settings that they are read with."""
    stats = [(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files]
    return hashlib.sha256(repr((stats, settings)).encode()).hexdigest()


def entries(files: Sequence[Path]) -> Iterator[Entry | Fault]:
    """Every row in file order, repeats included."""
    for file in files:
        try:
            for number, row in enumerate(json_rows(file), start=1):
                yield from _entries_in(row, f"{file}, row {number}")
        except InputError as error:
            yield Fault(str(error), file.stem, whole_file=True)


def read_files(files: Sequence[Path], window: Window | None = None, handles: Collection[str] = ()) -> Reading:
    """Each post once, oldest first. Of its copies, the one with the most engagement is the newest."""
    reading, kept = Reading(), dict[str, Entry]()
    for entry in entries(files):
        if isinstance(entry, Fault):
            reading.faults.append(entry)
            continue
        post, author = entry.post, handle_key(entry.post.handle)
        if author not in reading.profiles:
            # The rest of the profile may date from after the window.
            reading.profiles[author] = Profile(handle=post.handle, network_id=entry.profile.network_id)
        if (window is None or post.posted_at in window) and (not handles or author in handles):
            kept[post.post_id] = max(kept.get(post.post_id, entry), entry, key=_freshness)
            if window:
                refuse_oversized(len(kept))
    ordered = sorted(kept.values(), key=lambda entry: entry.post.order)
    reading.profiles |= {handle_key(entry.post.handle): entry.profile for entry in ordered}
    reading.posts = _with_references([entry.post for entry in ordered], files)
    return reading


def refuse_oversized(post_count: int) -> None:
    if post_count > MAX_EDITION_POSTS:
        raise InputError(
            f"The edition is over the limit of {MAX_EDITION_POSTS:,} posts. "
            "List fewer target_accounts, or split them between books."
        )


def _may_hold_posts(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    return file.is_file() and not hidden and file.suffix.lower() not in _NOT_POSTS


def _freshness(entry: Entry) -> tuple[int, int]:
    post = entry.post
    return post.engagement.total if post.engagement else -1, len(post.text)


def _entries_in(row: object, place: str) -> Iterator[Entry | Fault]:
    if not isinstance(row, dict):
        yield Fault(f"{place}: it is not a JSON object. Remove it, or export the file again.", None)
    elif isinstance(row.get("x"), list):
        for account in row["x"]:
            yield from _feed_entries(account, place)
    elif row:
        yield _attempt(read_row, row, place, row.get("screen_name") or row.get("handle"))


def _feed_entries(account: object, place: str) -> Iterator[Entry | Fault]:
    if not isinstance(account, dict) or not isinstance(account.get("tweets"), list):
        yield Fault(f"{place}: an account has no list of tweets. Export the file again.", None)
        return
    handle = account.get("handle")
    for number, row in enumerate(account["tweets"], start=1):
        where = f"{place}, post {number} of {str(handle)[:40]!r}"
        yield _attempt(partial(read_feed_row, account), row if isinstance(row, dict) else {}, where, handle)


def _attempt(read: Callable[[Row], Entry], row: Row, place: str, handle: object) -> Entry | Fault:
    try:
        return read(row)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        cause = f"its {key} is wrong ({problem['msg'].removeprefix('Value error, ')}). Correct it"
        if problem["type"] in ("string_too_long", "too_long"):
            cause = f"its {key} is over the limit of {MAX_POST_CHARACTERS:,} characters. Shorten it"
    except ValueError as error:
        cause = str(error)
    return Fault(f"{place}: {cause}.", handle if isinstance(handle, str) else None)


def _with_references(posts: list[Post], files: Sequence[Path]) -> list[Post]:
    """Fills in the posts that are quoted or answered by id alone, where the files hold them."""
    references = (reference for post in posts for reference in (post.embedded, post.parent))
    wanted = {reference.post_id for reference in references if reference and reference.text is None}
    wanted.discard(None)
    if not wanted:
        return posts
    found = {
        entry.post.post_id: Embedded(post_id=entry.post.post_id, handle=entry.post.handle, text=entry.post.text)
        for entry in entries(files)
        if isinstance(entry, Entry) and entry.post.post_id in wanted
    }

    def filled(reference: Embedded | None) -> Embedded | None:
        if reference and reference.post_id and reference.text is None:
            return found.get(reference.post_id, reference)
        return reference

    return [
        post.model_copy(update={"embedded": filled(post.embedded), "parent": filled(post.parent)}) for post in posts
    ]
