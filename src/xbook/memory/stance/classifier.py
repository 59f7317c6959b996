"""Judges posts on one claim, having been taught by examples of it. docs/stances.md gives the figures."""

import io
import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xbook.embedding.embedder import Vectors
from xbook.embedding.text import plain_text, text_hash
from xbook.errors import InputError
from xbook.memory.stance import training
from xbook.memory.stance.examples import Example, Label
from xbook.memory.stance.ngrams import Vocabulary
from xbook.posts import Side

METHOD_VERSION = 3
"""Raise it with any change that alters a judgement or the stored form, background posts included."""

MIN_EXAMPLES = 30
# On a lopsided claim one side is hard to collect, and a large set makes up for some of that.
LARGE_SET = 200
MIN_RARE_SIDE_EXAMPLES = 10

_LABELS: tuple[Label, ...] = ("for", "against", "none")
_MIN_RELEVANCE = 0.75
_MIN_CONFIDENCE = 0.62
# Sarcasm and negation fool a linear model however sure it is, so it never speaks with certainty.
_MAX_CONFIDENCE = 0.95
_ON_CLAIM_SIMILARITY = 0.5

Embed = Callable[[Sequence[str]], Vectors]


@dataclass(frozen=True)
class Judgement:
    stance: Side
    confidence: float


@dataclass(frozen=True, eq=False)
class Classifier:
    vocabulary: Vocabulary
    weights: training.Weights
    """Four rows: for, against and none, then whether a post is an opinion on the claim at all."""

    def judge(self, texts: Sequence[str], embed: Embed) -> list[Judgement | None]:
        """None for a post that is off the claim, or unclear. `texts` are their authors' own words."""
        plain = [plain_text(text) for text in texts]
        worded = list(dict.fromkeys(filter(None, plain)))
        if not worded:
            return [None] * len(texts)
        # One post at a time: a matrix product rounds differently from one batch to another.
        judged = dict(zip(worded, map(self._judge_one, worded, embed(worded)), strict=True))
        return [judged.get(text) for text in plain]

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        stream.write(json.dumps(list(self.vocabulary.ngrams)).encode() + b"\n")
        np.save(stream, self.vocabulary.rarity, allow_pickle=False)
        np.save(stream, self.weights, allow_pickle=False)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        stream = io.BytesIO(data)
        vocabulary = Vocabulary(json.loads(stream.readline()), np.load(stream, allow_pickle=False))
        return cls(vocabulary, np.load(stream, allow_pickle=False))

    def _scores(self, text: str, vector: Vectors) -> training.Weights:
        columns, values = self.vocabulary.weigh(text)
        size = len(vector)
        return self.weights[:, :size] @ vector + self.weights[:, size + columns] @ values + self.weights[:, -1]

    def _judge_one(self, text: str, vector: Vectors) -> Judgement | None:
        in_favour, against, none, relevance = np.exp(self._scores(text, vector))
        confidence = float(max(in_favour, against) / (in_favour + against + none))
        if relevance / (1 + relevance) < _MIN_RELEVANCE or confidence < _MIN_CONFIDENCE:
            return None
        side: Side = "for" if in_favour > against else "against"
        return Judgement(side, round(min(confidence, _MAX_CONFIDENCE), 3))


def shortfall(examples: Sequence[Example]) -> str | None:
    """What is missing, as a phrase that follows the claim's name, or None if there are enough."""
    counts = Counter(example.stance for example in _distinct(examples))
    needed = dict.fromkeys(_LABELS, MIN_EXAMPLES)
    if counts.total() >= LARGE_SET:
        needed["for" if counts["for"] < counts["against"] else "against"] = MIN_RARE_SIDE_EXAMPLES
    missing = [f"{n - counts[label]} more {label!r}" for label, n in needed.items() if counts[label] < n]
    if not missing:
        return None
    return f"has too few different examples: it needs {', '.join(missing)}"


def teach(claim_text: str, examples: Sequence[Example], embed: Embed) -> Classifier:
    """The same examples give the same classifier, in any order and with any repeats."""
    if missing := shortfall(examples):
        raise InputError(f"The claim {claim_text!r} {missing}.")
    examples = _distinct(examples)
    texts = [example.text for example in examples]
    background = _background_off(plain_text(claim_text), embed)
    vocabulary = Vocabulary.of(texts)
    rows = training.features(texts + background, embed(texts + background), vocabulary)
    labels = np.array([_LABELS.index(example.stance) for example in examples])
    is_opinion = np.array([example.stance != "none" for example in examples] + [False] * len(background))
    with training.on_one_thread():
        sides = training.fit_calibrated(rows[: len(texts)], labels)
        return Classifier(vocabulary, np.vstack([sides, training.fit(rows, is_opinion.astype(np.intp))]))


def _distinct(examples: Sequence[Example]) -> list[Example]:
    """Ordered by hash, which also shuffles them for cross-validation."""
    plain = {Example(plain_text(example.text), example.stance) for example in examples}
    return sorted(plain, key=lambda example: (text_hash(example.text), example.stance))


def _background_off(claim_text: str, embed: Embed) -> list[str]:
    """A background post that happens to be on the claim would teach that opinions on it are off it."""
    posts = training.background_posts()
    vectors = embed([claim_text, *posts])
    similarities = vectors[1:] @ vectors[0]
    return [post for post, near in zip(posts, similarities, strict=True) if near < _ON_CLAIM_SIMILARITY]
