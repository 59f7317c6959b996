"""What each released format stored opens whole with today's code. Mend a failure here with a migration."""

import json
import shutil
import subprocess
import tarfile
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from psycopg2.extensions import make_dsn
from tests.pipeline import make_edition
from tests.released.store_sample import contents

from xbook.book.edition import Book
from xbook.config.loading import load_config
from xbook.local.postgres_programs import postgres_programs
from xbook.memory.drafts import published_book
from xbook.render.files import FILE_NAMES, file_of
from xbook.stages.evaluate import evaluate_edition
from xbook.storage.artifacts import Artifacts
from xbook.storage.database import Database
from xbook.storage.store import Store

FORMATS = [1]
HELD = "2019-03-06"


@pytest.fixture(scope="module", params=FORMATS, ids="format-{}".format)
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}.tar.xz")) as packed:
        packed.extractall(folder, filter="data")
    return folder


@pytest.fixture
def unmigrated(store, new_store, monkeypatch, tmp_path):
    """The address of a database with nothing in it, which the commands use."""
    name = f"released_{uuid.uuid4().hex}"
    store.db.execute(f"CREATE DATABASE {name}")
    monkeypatch.setenv("XBOOK_DATABASE_URL", url := make_dsn(new_store.url_of(store), dbname=name))
    monkeypatch.setenv("XBOOK_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return url


def assert_views_are_whole(db, stored):
    views = json.loads((stored / "views.json").read_text())
    assert contents(db, views["columns"]) == views["contents"]


def test_its_database_is_upgraded_and_goes_on_working(stored, unmigrated, xbook, tmp_path):
    load = [
        postgres_programs() / "psql",
        "--quiet",
        "--set=ON_ERROR_STOP=1",
        "--file",
        stored / "database.sql",
        unmigrated,
    ]
    subprocess.run(load, check=True, stdout=subprocess.DEVNULL)
    home = shutil.copytree(stored / "backup" / "files", tmp_path / "home")
    assert xbook(None, "migrate").exit_code == 0
    with closing(Database({"dsn": unmigrated})) as db:
        assert_views_are_whole(db, stored)
        for book in sorted(home.glob("books/*/book.md")):
            assert xbook(None, "check", book).exit_code == 0
        assert "toll" in xbook(None, "search", "bridge toll").stdout
        assert xbook(None, "review", "approve", HELD).exit_code == 0
        assert published_book(db, HELD).revision.number == 2
        store = Store(db, Artifacts(home))
        evaluate_edition(store, "2019-03-05")  # From its stored plan, snapshot and chapters.
        assert make_edition(store, load_config(stored / "sample" / "config.yaml"), HELD, refresh=True).chapters


def test_its_backup_restores(stored, unmigrated, xbook):
    assert xbook(None, "restore", stored / "backup").exit_code == 0
    with closing(Database({"dsn": unmigrated})) as db:
        assert_views_are_whole(db, stored)


def test_its_books_keep_every_key_and_render(stored):
    files = sorted(stored.glob("backup/files/*/*/book.json"))
    assert len(files) == 5
    for file in files:
        book = Book.model_validate_json(file.read_bytes())
        assert holds(json.loads(book.to_json()), json.loads(file.read_bytes()))
    assert all(file_of(book, name) for name in FILE_NAMES)


def holds(new, old):
    """Keys may be added, and none changed or lost."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old
