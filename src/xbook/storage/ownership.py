"""Keeps each named book in a database and a folder of its own. Both record the name at their first use."""

import logging

from xbook.config.storage import Storage
from xbook.errors import InputError
from xbook.storage.artifacts import Artifacts, Place, book_folder
from xbook.storage.database import Database
from xbook.storage.places import record_storage, recorded_storage
from xbook.storage.store import Store

_NAME_KEY = "book-name.txt"
_UNNAMED = ""

log = logging.getLogger(__name__)


def claim_store(store: Store, name: str | None, storage: Storage | None = None) -> None:
    """Refuses a database or a folder that holds another book, before anything is written to either."""
    with store.db.transaction(lock="ownership"):
        require_own_database(store.db, name)
        if storage and storage != recorded_storage(store.db):
            _switch_storage(store, storage)
        _require_own_folder(store, name)
        if name:
            _require_its_books(store)
            record_name(store, name)


def rename_book(store: Store, name: str | None) -> None:
    with store.db.transaction(lock="ownership"):
        owner = _folder_owner(store.artifacts)
        if owner not in (None, database_owner(store.db), name):
            raise InputError(
                f"{store.artifacts.location('')} holds {_called(owner)}, and this database does not. "
                "Set XBOOK_HOME to the folder of the book to rename."
            )
        _require_its_books(store)
        record_name(store, name)


def require_own_database(db: Database, name: str | None) -> None:
    owner = database_owner(db)
    if owner not in (None, name or _UNNAMED):
        raise InputError(
            f"Database {db.value('SELECT current_database()')} holds {_called(owner)}, not {_called(name)}. "
            "Give each book its own database. If the book was renamed, run `xbook migrate --rename`."
        )


def require_one_book(store: Store) -> None:
    """For a command that reads no config: the database and the folder must be the same book's."""
    if recorded_storage(store.db).location:
        return  # The database itself names the place, and `xbook sql` should need no keys to a bucket.
    if (owner := database_owner(store.db)) is not None:
        _require_own_folder(store, owner)
        if owner and recorded_name(store.artifacts) is None:
            raise InputError(
                f"{store.artifacts.location('')} is not the folder of {_called(owner)}, which this database holds. "
                "Name that book's folder, or restore it."
            )


def require_some_books(store: Store) -> None:
    """For a command that would seem to succeed in the wrong folder. That of a book with no name has no other mark."""
    published = _published(store.db)
    if published and not any(_holds(store.artifacts, edition) for edition in published):
        raise InputError(
            f"{store.artifacts.location('')} holds none of this database's published books. "
            "Set XBOOK_HOME to the book's folder. If its files are lost, publish an edition again."
        )


def record_name(store: Store, name: str | None) -> None:
    with store.db.transaction(lock="ownership"):
        if name:
            store.db.execute(
                "INSERT INTO settings (name, value) VALUES ('book_name', %s) "
                "ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE settings.value <> excluded.value",
                [name],
            )
            store.artifacts.write(_NAME_KEY, f"{name}\n".encode())
        else:
            store.db.execute("DELETE FROM settings WHERE name = 'book_name'")
            store.artifacts.delete(_NAME_KEY)


def recorded_name(artifacts: Artifacts) -> str | None:
    content = artifacts.read(_NAME_KEY)
    return None if content is None else content.decode(errors="replace").strip()


def database_owner(db: Database) -> str | None:
    """None while no book has used it."""
    owner: str | None = db.value(
        "SELECT coalesce((SELECT value FROM settings WHERE name = 'book_name'), (SELECT %s FROM editions LIMIT 1))",
        [_UNNAMED],
    )
    return owner


def require_moved(store: Store, storage: Storage) -> None:
    """A run with the wrong config must not split the library in two."""
    old, new = store.artifacts.location(""), store.places.of(storage)
    if old == new.location(""):
        return
    if missing := missing_books(store.db, new):
        raise InputError(
            f"This book's files are in {old}, and the config's storage, {new.location('')}, "
            f"lacks edition {missing[0]}. Copy the files there, or set storage.location back."
        )


def missing_books(db: Database, place: Artifacts | Place) -> list[str]:
    """The published editions whose files are not there."""
    return [edition for edition in _published(db) if not _holds(place, edition)]


def _published(db: Database) -> list[str]:
    return db.column("SELECT edition FROM revisions WHERE is_current ORDER BY 1")


def _holds(place: Artifacts | Place, edition: str) -> bool:
    return place.read(f"{book_folder(edition)}/book.json") is not None


def _switch_storage(store: Store, storage: Storage) -> None:
    require_moved(store, storage)
    old = store.artifacts.location("")
    record_storage(store.db, storage)
    store.artifacts.switch_to(store.places.of(storage))
    if old != store.artifacts.location("") and store.db.value("SELECT 1 FROM editions LIMIT 1"):
        log.warning("The storage has changed. Delete the files in %s, which retention and forget no longer reach.", old)


def _require_own_folder(store: Store, name: str | None) -> None:
    owner = _folder_owner(store.artifacts) if name else recorded_name(store.artifacts)
    if owner not in (None, name or _UNNAMED):
        raise InputError(
            f"{store.artifacts.location('')} holds {_called(owner)}, not {_called(name)}. "
            "Give each book its own folder. If the book was renamed, run `xbook migrate --rename`."
        )


def _require_its_books(store: Store) -> None:
    """A folder that is new to the book, as after a renaming or on a worker with a disk of its own, would split it."""
    if recorded_name(store.artifacts) is None and (missing := missing_books(store.db, store.artifacts)):
        raise InputError(
            f"{store.artifacts.location('')} lacks edition {missing[0]}, which this database has published. "
            "Move the book's files there, or name their folder in XBOOK_HOME or storage.location."
        )


def _folder_owner(artifacts: Artifacts) -> str | None:
    """None while no book has used it."""
    if (name := recorded_name(artifacts)) is not None:
        return name
    return _UNNAMED if artifacts.keys("books") or artifacts.keys("raw_data") else None


def _called(name: str | None) -> str:
    return f"the book named {name}" if name else "the book with no name"
