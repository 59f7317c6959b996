"""Prints the figures in docs/stances.md.

XBOOK_TEST_DATA=<folder> python benchmarks/stance.py [--cross-validate] [--without-tag]
"""

import argparse
import os
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np

from xbook.config.settings import DEFAULT_EMBEDDING_MODEL
from xbook.embedding.embedder import Vectors, embedder_for
from xbook.memory.stance.classifier import Classifier, Judgement, teach
from xbook.memory.stance.examples import Example, Label
from xbook.memory.stance.intervals import Observation, derive_intervals
from xbook.posts import Side
from xbook.sources.files import list_files, read_files

CLAIMS = {
    "abortion": "Abortion should be legal",
    "atheism": "There is no god",
    "climate": "Climate change is a real concern",
    "feminist": "The feminist movement is a good thing",
    "hillary": "Hillary Clinton should be president",
}
LABELS: tuple[Label, ...] = ("none", "against", "for")
OPPOSITE: dict[Side, Side] = {"for": "against", "against": "for"}
ACCOUNTS = 2_000
FOLDS = 5
COLLECTION_TAG = "#SemST"


@dataclass(frozen=True)
class Judged:
    post: Example
    judgement: Judgement | None

    @property
    def right(self) -> bool:
        return self.judgement is not None and self.judgement.stance == self.post.stance


@dataclass(frozen=True)
class Trial:
    """One claim, taught and then tried on posts that it was not taught from."""

    classifier: Classifier
    minority: Side
    judged: list[Judged]

    def on(self, side: Side) -> list[Judged]:
        return [one for one in self.judged if one.post.stance == side]


@cache
def vector(text: str) -> Vectors:
    return embedder_for(DEFAULT_EMBEDDING_MODEL).embed([text])


def embed(texts: Sequence[str]) -> Vectors:
    return np.vstack([vector(text) for text in texts])


def read_split(data: Path, claim: str, split: str, dropped: str) -> list[Example]:
    texts, labels = (
        (data / "labelled/stance" / claim / f"{split}_{part}.txt").read_text("utf-8").strip().split("\n")
        for part in ("text", "labels")
    )
    pairs = zip(texts, labels, strict=True)
    return [Example(text.replace(dropped, ""), LABELS[int(label)]) for text, label in pairs]


def try_claim(data: Path, claim: str, *, cross_validate: bool = False, dropped: str = "") -> Trial:
    train = read_split(data, claim, "train", dropped)
    folds = [(train, read_split(data, claim, "dev", dropped))]
    if cross_validate:
        train = sorted(train, key=lambda example: example.stance)  # Gives each fold its share of each side.
        folds = [([e for n, e in enumerate(train) if n % FOLDS != k], train[k::FOLDS]) for k in range(FOLDS)]
    judged: list[Judged] = []
    for taught, held_out in folds:
        classifier = teach(CLAIMS[claim], taught, embed)
        judged += map(Judged, held_out, classifier.judge([post.text for post in held_out], embed))
    minority = min(OPPOSITE, key=lambda side: sum(example.stance == side for example in train))
    return Trial(classifier, minority, judged)


def accuracy(trials: Sequence[Trial]) -> dict[str, list[bool]]:
    judged = [one for trial in trials for one in trial.judged]
    return {
        "right": [one.right for one in judged if one.judgement],
        "reached": [one.judgement is not None for one in judged if one.post.stance != "none"],
        "minority right": [one.right for trial in trials for one in trial.on(trial.minority)],
    }


def views(posts: Sequence[Judged]) -> list[Side]:
    """Posts carry no text key, so one that is drawn twice counts twice: the harder case."""
    start = datetime(2020, 1, 1, tzinfo=UTC)
    observations = [
        Observation(str(day), start + timedelta(days=day), one.judgement.stance, one.judgement.confidence)
        for day, one in enumerate(posts)
        if one.judgement
    ]
    return [interval.stance for interval in derive_intervals(observations)]


def false_changes(trial: Trial, side: Side, *, replacement: bool) -> float:
    """Without replacement, an account has all of the side's posts where there are fewer than 20."""
    pool = trial.on(side)

    def changes(draw: random.Random) -> bool:
        return len(views(draw.choices(pool, k=20) if replacement else some(pool, 20, draw))) > 1

    return share_of_accounts(changes)


def changes_found(trial: Trial, side: Side) -> float:
    before, after = trial.on(side), trial.on(OPPOSITE[side])
    return share_of_accounts(
        lambda draw: views(some(before, 10, draw) + some(after, 10, draw)) == [side, OPPOSITE[side]]
    )


def some(pool: Sequence[Judged], count: int, draw: random.Random) -> list[Judged]:
    return draw.sample(pool, min(count, len(pool)))


def share_of_accounts(happens: Callable[[random.Random], bool]) -> float:
    draw = random.Random(0)
    return sum(happens(draw) for _ in range(ACCOUNTS)) / ACCOUNTS


def share(outcomes: Sequence[bool]) -> str:
    return f"{np.mean(outcomes):.1%} ({sum(outcomes)}/{len(outcomes)})" if outcomes else "none"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cross-validate", action="store_true", help="judge the training split, in folds")
    parser.add_argument("--without-tag", action="store_true", help=f"remove {COLLECTION_TAG} from the posts")
    options = parser.parse_args()
    if not os.environ.get("XBOOK_TEST_DATA"):
        parser.error("set XBOOK_TEST_DATA to the folder that holds labelled/stance, tech and usual")
    data, dropped = Path(os.environ["XBOOK_TEST_DATA"]), COLLECTION_TAG if options.without_tag else ""
    trials = {c: try_claim(data, c, cross_validate=options.cross_validate, dropped=dropped) for c in CLAIMS}
    others = [[post.text for post in read_files(list_files([data / n])).posts] for n in ("tech", "usual")]

    print_row("claim", "right", "reached", "minority right", "tech/ judged", "usual/ judged")
    for claim, trial in trials.items():
        strays = [[found is not None for found in trial.classifier.judge(texts, embed)] for texts in others]
        print_row(claim, *map(share, [*accuracy([trial]).values(), *strays]))
    print_row("pooled", *map(share, accuracy(list(trials.values())).values()), "", "")

    print()
    print_row("claim", "side", "posts", "false change, with replacement", "without", "real change found")
    for claim, trial in trials.items():
        for side in OPPOSITE:
            rates = [false_changes(trial, side, replacement=replacement) for replacement in (True, False)]
            rates.append(changes_found(trial, side))
            print_row(claim, side, str(len(trial.on(side))), *(f"{rate:.1%}" for rate in rates))


if __name__ == "__main__":
    main()
