"""A book's database and artifacts, in a folder: tables/, files/, and backup.json, which is written last."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal

from psycopg2.sql import SQL, Identifier
from pydantic import ValidationError

from xbook.config.settings import Config
from xbook.errors import InputError, XbookError
from xbook.operations.tables import Columns, dump_tables, load_tables, sequence_values, set_sequences, stored_tables
from xbook.posts import Record
from xbook.storage.artifacts import Artifacts
from xbook.storage.database import Database
from xbook.storage.migrations import applied_migrations, known_migrations, migrate
from xbook.storage.ownership import database_owner, missing_books, record_name, recorded_name, require_some_books
from xbook.storage.places import record_storage
from xbook.storage.store import Store

# Named, since XBOOK_HOME also holds the embedded servers and their passwords.
_FOLDERS = ("books", "drafts", "library", "raw_data", "transcripts")
_MANIFEST = "backup.json"

log = logging.getLogger(__name__)


class Manifest(Record):
    format: Literal[1] = 1
    name: str | None
    taken_at: datetime
    migrations: list[str]
    tables: Columns
    sequences: dict[str, int]
    sha256: dict[str, str]
    """Of every other file, by its path in the backup."""

    @property
    def keys(self) -> list[str]:
        return [path.removeprefix("files/") for path in self.sha256 if path.startswith("files/")]


def back_up(store: Store, folder: Path) -> Manifest:
    """Tasks may run meanwhile. Rows come first, and a task writes a file before the row that names it."""
    db = store.db
    require_some_books(store)
    if missing := missing_books(db, store.artifacts):
        log.warning("The storage lacks edition %s, so the backup does too. Publish it again to write it.", missing[0])
    with _explained(f"write the backup in {folder}"):
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder for each backup.")
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
        with db.transaction():
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            name, taken_at, migrations = database_owner(db) or None, db.now, applied_migrations(db)
            tables, sequences = dump_tables(db, folder / "tables"), sequence_values(db)
        for key in _keys(store.artifacts):
            if (content := store.artifacts.read(key)) is not None:
                (folder / "files" / key).parent.mkdir(parents=True, exist_ok=True)
                (folder / "files" / key).write_bytes(content)
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        sha256 = {path.relative_to(folder).as_posix(): _digest(path) for path in files}
        manifest = Manifest(
            name=name, taken_at=taken_at, migrations=migrations, tables=tables, sequences=sequences, sha256=sha256
        )
        (folder / _MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
    return manifest


def restore(store: Store, folder: Path, config: Config) -> Manifest:
    """Into an empty database, and the config's storage. The rows commit last, so a failed restore can be repeated."""
    db, place = store.db, store.places.of(config.storage)
    with _explained(f"read the backup in {folder}"):
        manifest = _verified(folder)
        if manifest.name != config.name:
            fix = f"name is {manifest.name}" if manifest.name else "has no name"
            raise InputError(f"The backup is of another book than the config's. Give --config a file whose {fix}.")
        artifacts = Artifacts(lambda: place)
        _require_no_other_files(artifacts, manifest)
        with db.transaction(lock="migrations"):
            _require_empty(db, manifest)
            migrate(db, only=manifest.migrations)
            load_tables(db, folder / "tables", manifest.tables)
            set_sequences(db, manifest.sequences)
            migrate(db)
            record_storage(db, config.storage)
            for key in manifest.keys:
                artifacts.write(key, (folder / "files" / key).read_bytes())
            record_name(Store(db, artifacts), manifest.name)
    return manifest


def _verified(folder: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json((folder / _MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        raise InputError(f"{folder} is not a finished backup: its {_MANIFEST} is missing or unreadable.") from None
    if unknown := set(manifest.migrations) - set(known_migrations()):
        raise InputError(f"A newer xbook made this backup ({max(unknown)}). Upgrade xbook.")
    for name, expected in manifest.sha256.items():
        path = folder / name
        if ".." in Path(name).parts or not path.is_file() or _digest(path) != expected:
            raise InputError(f"The backup is damaged: {path} is missing or changed. Use another copy.")
    return manifest


def _require_empty(db: Database, manifest: Manifest) -> None:
    if not (applied := applied_migrations(db)):
        return
    if any(db.rows(SQL("SELECT 1 FROM {} LIMIT 1").format(Identifier(table))) for table in stored_tables(db)):
        raise InputError("The database is in use. Restore into a new one, or with a new XBOOK_HOME.")
    if set(applied) - set(manifest.migrations):
        raise InputError("The database is migrated past this backup. Restore into a new one, without migrating it.")


def _require_no_other_files(artifacts: Artifacts, manifest: Manifest) -> None:
    if recorded_name(artifacts) not in (None, manifest.name):
        raise InputError(f"{artifacts.location('')} is another book's. Restore to an empty folder or prefix.")
    for key in _keys(artifacts):
        if hashlib.sha256(artifacts.read(key) or b"").hexdigest() != manifest.sha256.get(f"files/{key}"):
            raise InputError(f"{artifacts.location(key)} is not of this backup. Restore to an empty folder or prefix.")


def _keys(artifacts: Artifacts) -> list[str]:
    return [key for folder in _FOLDERS for key in artifacts.keys(folder)]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise XbookError(f"Cannot {action}: {error.strerror}. Check the path, its permissions and the space.") from None
