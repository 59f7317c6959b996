"""The time to render every format of a usual edition: `XBOOK_TEST_DATA=<folder> python -m benchmarks.rendering`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.feeds import config_for
from tests.pipeline import draft_edition, remember_edition

from xbook.book.edition import Book
from xbook.local.postgres import embedded_postgres
from xbook.storage.artifacts import Artifacts
from xbook.storage.database import Database
from xbook.storage.migrations import migrate
from xbook.storage.store import Store

# Two weeks, so that the last edition has its charts.
DAYS = [f"2020-10-{day:02}" for day in range(1, 15)]
RENDER = """
import sys
from xbook.book.edition import Book
from xbook.render.files import FILE_NAMES, file_of

book = Book.model_validate_json(sys.stdin.buffer.read())
for name in FILE_NAMES:
    file_of(book, name)
"""


def usual_book(data: Path) -> Book:
    config = config_for(data / "usual")
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_postgres(Path(folder)) as url,
        closing(Database({"dsn": url})) as db,
    ):
        migrate(db)
        store = Store(db, Artifacts(Path(folder) / "artifacts"))
        for day in DAYS[:-1]:
            remember_edition(store, config, day)
        return draft_edition(store, config, DAYS[-1]).book


def rendering_seconds(book: Book, repeats: int = 5) -> float:
    """The median, each in a new process, so that starting Python, imports and the scan of fonts all count."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", RENDER], input=book.to_json().encode(), check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


if __name__ == "__main__":
    usual = usual_book(Path(os.environ["XBOOK_TEST_DATA"]))
    print(
        f"All formats of {usual.word_count:,} words and {len(usual.sources)} sources: {rendering_seconds(usual):.2f} s"
    )
