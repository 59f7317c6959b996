"""Judges posts on one claim, having been taught by examples of it."""

import io
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from xbook.embedding.embedder import Vectors
from xbook.embedding.text import plain_text
from xbook.errors import InputError
from xbook.memory.stance.examples import Example
from xbook.posts import Side

METHOD_VERSION = 1
MIN_EXAMPLES = 30

Embed = Callable[[Sequence[str]], Vectors]


@dataclass(frozen=True)
class Judgement:
    stance: Side
    confidence: float


@dataclass(frozen=True, eq=False)
class Classifier:
    weights: NDArray[np.float64]

    def judge(self, texts: Sequence[str], embed: Embed) -> list[Judgement | None]:
        found: list[Judgement | None] = []
        for text in map(plain_text, texts):
            odds = np.exp(self.weights @ np.append(embed([text])[0], 1)) if text else np.ones(3)
            against, favour, _ = odds / odds.sum()
            best = float(max(against, favour))
            found.append(Judgement("for" if favour > against else "against", best) if best > 0.7 else None)
        return found

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        np.save(stream, self.weights)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(np.load(io.BytesIO(data)))


def shortfall(examples: Sequence[Example]) -> str | None:
    counts = Counter(example.stance for example in examples)
    missing = [f"{MIN_EXAMPLES - counts[s]} more {s}" for s in ("for", "against", "none") if counts[s] < 30]
    return f"needs {', '.join(missing)}" if missing else None


def teach(claim_text: str, examples: Sequence[Example], embed: Embed) -> Classifier:
    from sklearn.linear_model import LogisticRegression

    if missing := shortfall(examples):
        raise InputError(f"The claim {claim_text!r} {missing}.")
    vectors = embed([plain_text(example.text) for example in examples])
    model = LogisticRegression(C=10, class_weight="balanced").fit(vectors, [e.stance for e in examples])
    return Classifier(np.column_stack([model.coef_, model.intercept_]))
