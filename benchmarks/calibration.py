"""How the scores answer damage. docs/scores.md gives the method.

XBOOK_TEST_DATA=<folder> python -m benchmarks.calibration    makes extractive editions of real posts
python -m benchmarks.calibration HOME                        reads the editions of an XBOOK_HOME, on either engine
"""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from statistics import fmean

from tests.feeds import config_for
from tests.pipeline import make_edition
from tests.spoiling import SPOILERS
from tests.spoiling.trials import Edition, outcome, stored_edition, trials

from xbook.local.postgres import embedded_postgres
from xbook.storage.artifacts import Artifacts
from xbook.storage.database import Database
from xbook.storage.migrations import migrate
from xbook.storage.store import Store

USUAL_DAYS = [f"2020-10-{day:02}" for day in range(2, 23)]
TECH_DAYS = [f"2026-04-{day}" for day in range(10, 20)]


@contextmanager
def store_in(home: Path) -> Iterator[Store]:
    with embedded_postgres(home) as url, closing(Database({"dsn": url})) as db:
        migrate(db)
        yield Store(db, Artifacts(home))


def extractive_editions(posts: Path, days: Sequence[str]) -> list[Edition]:
    with tempfile.TemporaryDirectory() as home, store_in(Path(home)) as store:
        books = [make_edition(store, config_for(posts), day) for day in days]
        # A day with no story gives nothing to spoil.
        return [stored_edition(store.db, book.edition) for book in books if book.chapters]


def share(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)}/{len(outcomes)}"


def print_damage(kind: str, editions: Sequence[Edition]) -> None:
    drawn, each, throughout = [], [], []
    for edition in editions:
        chapters = list(range(len(edition.book.chapters)))
        Random(f"{edition.book.edition} {kind}").shuffle(chapters)
        found = list(trials(edition, kind, [[chapter] for chapter in chapters]))
        drawn += found[:1]
        each += found
        throughout += trials(edition, kind, [chapters])
    if each:
        lowered = [share([trial.is_lowered for trial in group]) for group in (drawn, each, throughout)]
        held = [share([trial.is_held for trial in group]) for group in (each, throughout)]
        fall = f"{fmean(trial.fall for trial in each):.2f}"
        print("|", " | ".join([kind, *lowered[:2], fall, held[0], lowered[2], held[1]]), "|", flush=True)


def print_report(name: str, editions: Sequence[Edition]) -> None:
    scores, held = zip(*(outcome(*edition) for edition in editions), strict=True)
    ranges = (f"{key} {min(s[key] for s in scores):.2f} to {max(s[key] for s in scores):.2f}" for key in scores[0])
    print(f"\n{name}. Sound: {share(held)} held; {', '.join(ranges)}\n")
    print("| Damage | One chapter | Each chapter | Mean fall | Held | Throughout | Held |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for kind in SPOILERS:
        print_damage(kind, editions)


def main() -> None:
    if sys.argv[1:]:
        with store_in(Path(sys.argv[1])) as store:
            days = store.db.rows("SELECT edition FROM editions WHERE snapshot_id IS NOT NULL ORDER BY edition")
            print_report(sys.argv[1], [stored_edition(store.db, day) for (day,) in days])
        return
    data = Path(os.environ["XBOOK_TEST_DATA"])
    usual = extractive_editions(data / "usual", USUAL_DAYS)
    print_report("Usual days, developed on", usual[:10])
    print_report("Usual days, reported on", usual[10:])
    print_report("Thin days", extractive_editions(data / "tech", TECH_DAYS))


if __name__ == "__main__":
    main()
