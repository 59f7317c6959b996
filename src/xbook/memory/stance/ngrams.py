"""Character n-grams, which catch the hashtags, names and negations that a sentence vector blurs."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

_LENGTHS = range(2, 6)
_MAX_CHARACTERS = 4096
_MAX_NGRAMS = 50_000


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """TF-IDF without scikit-learn, which takes longer to import than an account takes to judge."""

    ngrams: Sequence[str]
    rarity: NDArray[np.float64]

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        spread = Counter(ngram for text in texts for ngram in _count(text))
        shared = (ngram for ngram, count in spread.items() if count > 1)
        ngrams = sorted(shared, key=lambda ngram: (-spread[ngram], ngram))[:_MAX_NGRAMS]
        return cls(ngrams, np.array([1 + math.log(len(texts) / spread[ngram]) for ngram in ngrams]))

    def weigh(self, text: str) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The columns and values of a sparse unit vector."""
        known = {self._columns[ngram]: n for ngram, n in _count(text).items() if ngram in self._columns}
        columns = np.array(list(known), dtype=np.intp)
        values = (1 + np.log(list(known.values()))) * self.rarity[columns]
        return columns, values / (np.linalg.norm(values) or 1)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {ngram: column for column, ngram in enumerate(self.ngrams)}


def _count(text: str) -> Counter[str]:
    padded = " " + text[:_MAX_CHARACTERS].lower().replace("’", "'") + " "
    return Counter(padded[start : start + n] for n in _LENGTHS for start in range(len(padded) - n + 1))
