"""Every speed and memory ratio, from one run: `XBOOK_TEST_DATA=<folder> make benchmark`.

Run it on an idle Linux machine. Times are wall-clock medians, and the sides of a ratio take turns.
"""

import argparse
import json
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from datetime import date
from functools import cached_property
from pathlib import Path
from statistics import median

import numpy as np
from benchmarks.speed import clustering
from benchmarks.speed.commands import Timing, command, on_scheduler, run
from benchmarks.speed.homes import FIRST_DAY, homes_before
from benchmarks.speed.rendering import rendering_seconds

from xbook.book.edition import Book
from xbook.config.calendar import window_of
from xbook.config.settings import DEFAULT_EMBEDDING_MODEL, Schedule
from xbook.embedding.embedder import embedder_for
from xbook.embedding.text import subject_text
from xbook.memory.linking import find_themes
from xbook.posts import MAX_EDITION_POSTS
from xbook.sources.files import list_files, read_files

EMPTY, SECOND, USUAL, LAST = str(FIRST_DAY), "2020-10-02", "2020-10-14", "2020-10-28"
TENFOLD_ACCOUNTS = 200
PARTS = ("edition", "scheduler", "month", "tenfold", "themes", "everyone")


def report(what: str, figure: str, target: str, detail: str) -> None:
    print(f"| {what} | {figure} | {target} | {detail} |", flush=True)


def ratio(what: str, seconds: float, baseline: float, target: str) -> None:
    report(what, f"{seconds / baseline:.2f}", target, f"{seconds:.1f} s against {baseline:.1f} s")


class Benchmark:
    def __init__(self, data: Path, folder: Path, repeats: int) -> None:
        self._usual, self._large, self._folder, self._repeats = data / "usual", data / "large", folder, repeats

    def edition(self) -> None:
        shape = self._usual_day
        usual, empty, demo = self._in_turn(
            lambda: self._run(USUAL), lambda: self._run(USUAL, like=shape), lambda: command(self._nothing, "demo")
        )
        ratio("A usual edition under `xbook run`, to empty tasks", usual.seconds, empty.seconds, "≤ 1.5")
        ratio("`xbook demo` in a new home, to the same", demo.seconds, empty.seconds, "≤ 4")
        ratio("Rendering every format, to the same", rendering_seconds(Book(**usual.book)), empty.seconds, "< 0.2")

    def scheduler(self) -> None:
        editions = [f"2020-10-{14 + offset}" for offset in range(self._repeats)]
        real, empty = (
            on_scheduler(self._homes[USUAL], self._usual, editions, like) for like in (None, self._usual_day)
        )
        ratio("A usual edition on a scheduler, to empty tasks", median(real), median(empty), "≤ 2")

    def month(self) -> None:
        second, last, young = self._in_turn(
            lambda: self._run(SECOND), lambda: self._run(LAST), lambda: run(self._homes[SECOND], self._usual, LAST)
        )
        report(
            "Day 28 to day 2, per post",
            f"{(last.seconds / last.posts) / (second.seconds / second.posts):.2f}",
            "≤ 1.2",
            f"{last.seconds:.1f} s for {last.posts} posts, against {second.seconds:.1f} s for {second.posts}",
        )
        # Most of a run is Airflow's fixed cost, so the row above mostly compares the two days' sizes.
        ratio("Day 28's posts on 27 days of memory, to on one", last.seconds, young.seconds, "≤ 1.2")

    def tenfold(self) -> None:
        every = read_files(list_files([self._large]), None).posts
        handles = [handle for handle, _ in Counter(post.handle for post in every).most_common(TENFOLD_ACCOUNTS)]
        config = self._folder / "tenfold.yaml"
        config.write_text(json.dumps({"target_accounts": [{"handle": handle} for handle in handles]}))
        large = run(self._homes[EMPTY], self._large, USUAL, "--config", config)
        [usual] = self._in_turn(lambda: run(self._homes[EMPTY], self._usual, USUAL))
        ratio(f"The tenfold day ({large.posts:,} posts), to a usual one", large.seconds, usual.seconds, "≤ 10")
        report("Its peak memory, all tasks in one process", f"{large.peak_mib:.0f} MiB", "≤ 1,024", "")

    def everyone(self) -> None:
        large = run(self._homes[EMPTY], self._large, USUAL)
        detail = f"{large.posts:,} posts in {large.seconds:.0f} s and {large.peak_mib:.0f} MiB"
        report(f"All {len(large.book['coverage'])} accounts", "published", "completes", detail)

    def themes(self) -> None:
        posts = read_files(list_files([self._large]), window_of(date.fromisoformat(USUAL), Schedule())).posts
        texts = list(filter(None, map(subject_text, posts)))
        vectors = embedder_for(DEFAULT_EMBEDDING_MODEL).embed(texts)
        ours = clustering.warm_seconds(lambda: find_themes(vectors, []))
        theirs = clustering.bertopic_seconds(self._folder, texts, vectors)
        ratio(f"Warm BERTopic to our themes, on {len(texts):,} posts", theirs, ours, "≥ 5")
        # Real vectors, blurred so that none repeats.
        noise = np.random.default_rng(0).standard_normal((MAX_EDITION_POSTS, vectors.shape[1]), dtype=np.float32)
        many = np.resize(vectors, noise.shape) + 0.02 * noise
        seconds, peak = clustering.at_the_limit(self._folder, many / np.linalg.norm(many, axis=1, keepdims=True))
        report(f"Themes of {MAX_EDITION_POSTS:,} posts", f"{peak:.0f} MiB", "≤ 2,048", f"{seconds:.0f} s")

    @cached_property
    def _homes(self) -> dict[str, Path]:
        homes = homes_before(self._folder, self._usual, [EMPTY, SECOND, USUAL, LAST])
        run(homes[EMPTY], self._usual, EMPTY)  # Fills the caches.
        return homes

    @cached_property
    def _nothing(self) -> Path:
        (self._folder / "nothing").mkdir(exist_ok=True)
        return self._folder / "nothing"

    @cached_property
    def _usual_day(self) -> Timing:
        return self._run(USUAL)

    def _run(self, edition: str, like: Timing | None = None) -> Timing:
        return run(self._homes[edition], self._usual, edition, like=like)

    def _in_turn(self, *sides: Callable[[], Timing]) -> list[Timing]:
        """Each side's median. They take turns, so that a machine that slows down slows them all."""
        rounds = [[side() for side in sides] for _ in range(self._repeats)]
        by_side = (sorted(timings, key=lambda timing: timing.seconds) for timings in zip(*rounds, strict=True))
        return [timings[self._repeats // 2] for timings in by_side]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("parts", nargs="*", help=f"Any of {', '.join(PARTS)}. Default: all.")
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--keep", type=Path, help="A folder that keeps the prepared homes for the next run.")
    asked = options.parse_args()
    if not (data := os.environ.get("XBOOK_TEST_DATA")) or set(asked.parts) - set(PARTS):
        options.error(f"Set XBOOK_TEST_DATA to the folder of real posts, and name only these parts: {', '.join(PARTS)}")
    with tempfile.TemporaryDirectory(prefix="xbook-speed-") as scratch:
        folder = (asked.keep or Path(scratch)).absolute()
        folder.mkdir(exist_ok=True)
        benchmark = Benchmark(Path(data).resolve(), folder, asked.repeats)
        print("| Measure | Figure | Target | From |\n|---|---|---|---|")
        for part in asked.parts or PARTS:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
