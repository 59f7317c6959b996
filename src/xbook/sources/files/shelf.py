"""Posts on disk while they are merged and sorted, so that memory does not grow with the files."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from pydantic_core import to_json

from xbook.errors import XbookError
from xbook.posts import Embedded, Post
from xbook.sources.files.authors import Name
from xbook.sources.files.copies import Copy, best_copy
from xbook.sources.files.drafts import Draft
from xbook.sources.rows import Entry, Fault

_BATCH_BYTES = 2**20

_TABLE = """CREATE TABLE posts (
    post_id TEXT, posted_at REAL, handle TEXT, network_id TEXT, version INT, incomplete INT, place BLOB, line BLOB
)"""
_UNLIKE_COPIES = """SELECT min(rowid), line, version, place FROM posts WHERE post_id = ?
GROUP BY line, version ORDER BY 1"""


@contextmanager
def open_shelf() -> Iterator["Shelf"]:
    try:
        # With no name, SQLite keeps a database in a temporary file that vanishes with the process.
        with closing(sqlite3.connect("")) as db:
            yield Shelf(db)
    except sqlite3.OperationalError as error:
        raise XbookError(f"Cannot sort the posts on disk ({error}). Set TMPDIR to a folder with room.") from None


class Shelf:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._batch: list[tuple[object, ...]] = []
        self._batch_bytes = 0
        db.executescript(f"PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {_TABLE}")

    def add(self, draft: Draft, entry: Entry) -> None:
        post, line = entry.post, _line_of(entry.post)
        incomplete = bool((post.embedded or post.parent) and references_lacking_text(post))
        place = draft.place.encode(errors="replace")  # A file's name need not be valid Unicode.
        row = post.post_id, post.posted_at.timestamp(), draft.handle, draft.network_id, entry.version, incomplete
        self._batch.append((*row, place, line))
        self._batch_bytes += len(line)
        if self._batch_bytes > _BATCH_BYTES:
            self._flush()

    def settle(self, renamed: Mapping[Name, str]) -> Iterator[Fault]:
        """Leaves one row a post, under its account's one handle. Yields the copies that conflict."""
        self._flush()
        self._db.execute("CREATE INDEX by_id ON posts (post_id)")
        if renamed:
            self._rename(renamed)
        self._db.execute("CREATE TABLE repeated AS SELECT post_id FROM posts GROUP BY post_id HAVING count(*) > 1")
        for (post_id,) in self._db.execute("SELECT post_id FROM repeated"):
            rows = self._db.execute(_UNLIKE_COPIES, [post_id]).fetchall()
            self._db.execute("DELETE FROM posts WHERE post_id = ? AND rowid <> ?", [post_id, rows[0][0]])
            if len(rows) > 1:
                best = best_copy([Copy(Post.model_validate_json(row[1]), row[2], row[3].decode()) for row in rows])
                if isinstance(best, Fault):
                    yield best
                else:
                    self._replace(rows[0][0], best)

    def lines(self) -> Iterator[bytes]:
        """As JSON, oldest first, with what is quoted or answered by id alone filled in where it is here."""
        # Sorting the keys alone keeps the texts from being written twice.
        self._db.execute(
            "CREATE TABLE ordered AS SELECT rowid AS post FROM posts ORDER BY posted_at, length(post_id), post_id"
        )
        ordered = "SELECT line, incomplete FROM ordered CROSS JOIN posts ON posts.rowid = post ORDER BY ordered.rowid"
        for line, incomplete in self._db.execute(ordered):
            yield self._filled(line) if incomplete else line

    def _filled(self, line: bytes) -> bytes:
        row = json.loads(line)
        for key in ("embedded", "parent"):
            if (reference := row[key]) and _lacks_text(reference["text"]):
                found = self._db.execute("SELECT line FROM posts WHERE post_id = ?", [reference["post_id"]]).fetchone()
                original = json.loads(found[0]) if found else None
                if original and len(original["text"]) >= len(reference["text"] or ""):
                    reference.update(handle=original["handle"], text=original["text"])
                    reference.pop("unavailable", None)
        return to_json(row)

    def _rename(self, renamed: Mapping[Name, str]) -> None:
        self._db.execute("CREATE INDEX by_handle ON posts (handle)")
        for name, handle in renamed.items():
            ids = self._db.execute("SELECT rowid FROM posts WHERE handle = ? AND network_id IS ?", name).fetchall()
            for (rowid,) in ids:
                (line,) = self._db.execute("SELECT line FROM posts WHERE rowid = ?", [rowid]).fetchone()
                self._replace(rowid, Post.model_validate_json(line).model_copy(update={"handle": handle}))

    def _replace(self, rowid: int, post: Post) -> None:
        self._db.execute(
            "UPDATE posts SET line = ?, posted_at = ?, incomplete = ? WHERE rowid = ?",
            [_line_of(post), post.posted_at.timestamp(), bool(references_lacking_text(post)), rowid],
        )

    def _flush(self) -> None:
        self._db.executemany("INSERT INTO posts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", self._batch)
        self._batch, self._batch_bytes = [], 0


def references_lacking_text(post: Post) -> list[str]:
    others = post.embedded, post.parent
    return [other.post_id for other in others if other and other.post_id and _lacks_text(other.text)]


def _lacks_text(text: str | None) -> bool:
    """A repost's own copy of the original is often cut."""
    return text is None or text.endswith("…")


def _line_of(post: Post) -> bytes:
    """What `xbook posts` prints."""
    return to_json({**post.__dict__, "embedded": _shown(post.embedded), "parent": _shown(post.parent)})


def _shown(other: Embedded | None) -> dict[str, Any] | None:
    if other is None:
        return None
    shown: dict[str, Any] = {"post_id": other.post_id, "handle": other.handle, "text": other.text}
    if other.quoted:
        shown["quoted"] = _shown(other.quoted)
    if other.unavailable:
        shown["unavailable"] = True
    return shown
