"""A static site of the published editions, in library/ beside books/."""

import json
from functools import lru_cache

from jinja2 import TemplateError

from xbook.book.edition import Book
from xbook.errors import XbookError
from xbook.render.library.pages import Page, Site, pages_of
from xbook.render.library.shelf import Volume, published_volumes
from xbook.render.outlet_templates import filled, templates_digest
from xbook.storage.database import Database
from xbook.storage.store import Store

FOLDER = "library"
INDEX = f"{FOLDER}/index.html"

_MANIFEST = f"{FOLDER}/manifest.json"
_DOWNLOADS = {"book.pdf": "PDF", "book.epub": "EPUB", "book.md": "Markdown"}
_BOOKS_KEPT_OPEN = 64


def rebuild_library(store: Store, *, only_changed: bool = False) -> None:
    """Writes the library from the database, and removes the pages that no longer belong.

    `only_changed` trusts that a book with the same hash has the same words. After rewriting one, leave it off.
    """
    db, artifacts = store.db, store.artifacts

    @lru_cache(_BOOKS_KEPT_OPEN)
    def opened(volume: Volume) -> Book:
        select = "SELECT book FROM revisions WHERE edition = %s AND revision = %s"
        return Book.model_validate_json(db.value(select, [volume.edition, volume.revision]))

    # Whoever holds the lock last reads the latest rows, in whatever order the editions were published.
    with db.transaction(lock="library"):
        volumes = published_volumes(db)
        if not volumes:
            return artifacts.delete(FOLDER)
        shared = {"site": _site(db, volumes[0].edition), "downloads": _DOWNLOADS}
        pages = {f"{FOLDER}/{page.path}": page for page in pages_of(volumes)}
        common = repr((shared, templates_digest()))
        wanted = {key: page.fingerprint(common) for key, page in pages.items()}
        present, written = set(artifacts.keys(FOLDER)), _manifest(store) if only_changed else {}
        # All are rendered first: a page written before a failure would not be what the manifest says it is.
        stale = (key for key in pages if key not in present or written.get(key) != wanted[key])
        rendered = {key: _rendered(pages[key], opened=opened, **shared) for key in stale}
        for key, content in rendered.items():
            artifacts.write(key, content)
        for key in present - {*pages, _MANIFEST}:
            artifacts.delete(key)
        return artifacts.write(_MANIFEST, json.dumps(wanted, indent=0).encode())


def _rendered(page: Page, **shared: object) -> bytes:
    try:
        return filled(page.template, root="../" * page.path.count("/"), **shared, **page.values).encode()
    except TemplateError as error:
        raise XbookError(
            f"Cannot render {FOLDER}/{page.path}, so no page was written. "
            f"{type(error).__name__}: {error}. Undo any change to include/templates."
        ) from error


def _site(db: Database, edition: str) -> Site:
    config = db.value("SELECT plan -> 'config' FROM editions WHERE edition = %s", [edition])
    return Site(config["book_settings"]["title"], config["name"], config.get("delivery", {}).get("base_url"))


def _manifest(store: Store) -> dict[str, str]:
    """What each page was made from. A damaged one only costs a full rebuild."""
    try:
        return dict(json.loads(store.artifacts.read(_MANIFEST) or b"{}"))
    except (ValueError, TypeError):
        return {}
