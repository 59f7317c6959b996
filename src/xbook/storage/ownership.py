"""Keeps each named book in a database and a folder of its own. Both record the name at their first use."""

from xbook.errors import InputError
from xbook.storage.database import Database
from xbook.storage.store import Store

NAME_KEY = "book-name.txt"
_UNNAMED = ""


def claim_store(store: Store, name: str | None) -> None:
    """Refuses a database or a folder that holds another book, before anything is written to either."""
    with store.db.transaction(lock="ownership"):
        require_own_database(store.db, name)
        _require_own_folder(store, name)
        if name:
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
    if (owner := database_owner(store.db)) is not None:
        _require_own_folder(store, owner)
        if owner and store.artifacts.read(NAME_KEY) is None:
            raise InputError(
                f"{store.artifacts.location('')} is not the folder of {_called(owner)}, which this database holds. "
                "Name that book's folder, or restore it."
            )


def record_name(store: Store, name: str | None) -> None:
    with store.db.transaction(lock="ownership"):
        if name:
            store.db.execute(
                "INSERT INTO settings (name, value) VALUES ('book_name', %s) "
                "ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE settings.value <> excluded.value",
                [name],
            )
            store.artifacts.write(NAME_KEY, f"{name}\n".encode())
        else:
            store.db.execute("DELETE FROM settings WHERE name = 'book_name'")
            store.artifacts.delete(NAME_KEY)


def database_owner(db: Database) -> str | None:
    """None while no book has used it."""
    owner: str | None = db.value(
        "SELECT coalesce((SELECT value FROM settings WHERE name = 'book_name'), (SELECT %s FROM editions LIMIT 1))",
        [_UNNAMED],
    )
    return owner


def _require_own_folder(store: Store, name: str | None) -> None:
    artifacts = store.artifacts
    recorded = artifacts.read(NAME_KEY)
    if recorded is not None:
        owner = recorded.decode(errors="replace").strip()
    elif name and (artifacts.keys("books") or artifacts.keys("raw_data")):
        owner = _UNNAMED
    else:
        return
    if owner != (name or _UNNAMED):
        raise InputError(
            f"{artifacts.location('')} holds {_called(owner)}, not {_called(name)}. "
            "Give each book its own folder. If the book was renamed, run `xbook migrate --rename`."
        )


def _called(name: str | None) -> str:
    return f"the book named {name}" if name else "the book with no name"
