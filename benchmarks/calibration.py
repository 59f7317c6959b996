"""How the scores answer damage: `XBOOK_TEST_DATA=<folder> python -m benchmarks.calibration [HOME]`.

With no argument it makes extractive editions. HOME is a copy of an XBOOK_HOME whose editions a model wrote.
"""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

from tests.feeds import config_for
from tests.pipeline import make_edition
from tests.spoiling import SPOILERS, is_held, scores_of

from xbook.book.edition import Book
from xbook.book.snapshot import Material
from xbook.embedding.embedder import Vectors
from xbook.embedding.text import subject_text
from xbook.local.postgres import embedded_postgres
from xbook.memory.snapshots import current_snapshot, load_chapter, material_for
from xbook.memory.vectors import vectors_for
from xbook.stages.evaluate.assembly import assemble
from xbook.storage.artifacts import Artifacts
from xbook.storage.database import Database
from xbook.storage.migrations import migrate
from xbook.storage.store import Store

USUAL_DAYS = [f"2020-10-{day:02}" for day in range(2, 29)]
TECH_DAYS = [f"2026-04-{day}" for day in range(10, 20)]
# The measures were developed on the first ten days, and are reported on the next ten.
DEVELOPED, REPORTED = slice(0, 10), slice(10, 20)
SEEDS = 5


class Edition(NamedTuple):
    book: Book
    material: Material
    vectors: dict[str, Vectors]


class Trial(NamedTuple):
    fall: float
    overall: float
    is_held: bool


@contextmanager
def store_in(home: Path) -> Iterator[Store]:
    with embedded_postgres(home) as url, closing(Database({"dsn": url})) as db:
        migrate(db)
        yield Store(db, Artifacts(home))


def stored_edition(db: Database, edition: str) -> Edition:
    snapshot = current_snapshot(db, edition)[0]
    material = material_for(db, snapshot)
    book = assemble(material, [load_chapter(db, edition, plan.number, "edited") for plan in snapshot.outline.chapters])
    subjects = {post.post_id: text for post in material.posts.values() if (text := subject_text(post))}
    vectors = vectors_for(db, snapshot.embedding_model, list(subjects.values()))
    return Edition(book, material, dict(zip(subjects, vectors, strict=True)))


def extractive_editions(posts: Path, days: Sequence[str]) -> list[Edition]:
    with tempfile.TemporaryDirectory() as home, store_in(Path(home)) as store:
        return [stored_edition(store.db, make_edition(store, config_for(posts), day).edition) for day in days]


def trials(edition: Edition, kind: str, cases: Sequence[Sequence[int]]) -> Iterator[Trial]:
    """One for each case, a list of chapters, in which the spoiler finds something new to damage."""
    (book, material, vectors), (spoil, dimension) = edition, SPOILERS[kind]
    sound, seen = scores_of(*edition), {book.content_hash}
    for seed, targets in enumerate(cases):
        spoiled = spoil(book, material, targets, Random(f"{book.edition} {kind} {seed}"))
        if spoiled.content_hash not in seen:
            seen.add(spoiled.content_hash)
            scores = scores_of(spoiled, material, vectors)
            yield Trial(sound[dimension] - scores[dimension], scores["overall"], is_held(spoiled, material, scores))


def print_table(editions: Sequence[Edition]) -> None:
    print("| Damage | One chapter an edition | Each chapter in turn | Mean fall | Held | Throughout | Held |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for kind in SPOILERS:
        once, each, throughout = [], [], []
        for edition in editions:
            chapters = list(range(len(edition.book.chapters)))
            Random(f"{edition.book.edition} {kind}").shuffle(chapters)
            found = list(trials(edition, kind, [[chapter] for chapter in chapters] * SEEDS))
            once += found[:1]
            each += found
            throughout += trials(edition, kind, [chapters])
        if each:
            lowered = [share([trial.fall > 0 for trial in group]) for group in (once, each, throughout)]
            held = [share([trial.is_held for trial in group]) for group in (each, throughout)]
            fall = f"{fmean(trial.fall for trial in each):.2f}"
            print("|", " | ".join([kind, *lowered[:2], fall, held[0], lowered[2], held[1]]), "|")


def share(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)}/{len(outcomes)}"


def print_range(name: str, editions: Sequence[Edition]) -> None:
    scores = [scores_of(*edition) for edition in editions]
    held = [is_held(book, material, sound) for (book, material, _), sound in zip(editions, scores, strict=True)]
    ranges = (f"{key} {min(s[key] for s in scores):.2f} to {max(s[key] for s in scores):.2f}" for key in scores[0])
    print(f"Sound, {name}: {share(held)} held; {', '.join(ranges)}")


def main() -> None:
    if sys.argv[1:]:
        with store_in(Path(sys.argv[1])) as store:
            days = store.db.rows("SELECT edition FROM editions WHERE snapshot_id IS NOT NULL ORDER BY edition")
            editions = [stored_edition(store.db, day) for (day,) in days]
        print_range("model", editions)
        print_table(editions)
        return
    data = Path(os.environ["XBOOK_TEST_DATA"])
    usual = extractive_editions(data / "usual", USUAL_DAYS)
    print_range("usual", usual)
    print_range("tech", extractive_editions(data / "tech", TECH_DAYS))
    for name, part in (("Developed on", DEVELOPED), ("Reported on", REPORTED)):
        print(f"\n{name} {USUAL_DAYS[part][0]} to {USUAL_DAYS[part][-1]}")
        print_table(usual[part])


if __name__ == "__main__":
    main()
