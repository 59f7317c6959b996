"""Finds the days on which a story turned to something else."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from xbook.embedding.embedder import Vectors

_LEAST_QUOTES = 4


def cut_into_stretches(totals: Vectors, posts: Sequence[int], quotes: Sequence[int], most: int) -> list[range]:
    """Cuts a story's days into at most `most` runs, so that the posts within each are most alike.

    For each day, `totals` is the sum of its posts' vectors, `posts` their number, and `quotes` how many can be quoted.
    """
    sums = np.vstack([np.zeros_like(totals[:1]), np.cumsum(totals, axis=0, dtype=np.float64)])
    counts, quotable = np.cumsum([0, *posts]), np.cumsum([0, *quotes])
    products, days = sums @ sums.T, len(posts)

    def likeness(start: int, end: int) -> float:
        if quotable[end] - quotable[start] < _LEAST_QUOTES:
            return -np.inf
        square = products[end, end] - 2 * products[start, end] + products[start, start]
        return float(square / (counts[end] - counts[start]))

    @cache
    def best(start: int, runs: int) -> tuple[float, tuple[int, ...]]:
        """The likeness of the days from `start` on, and where each run ends."""
        if runs == 1:
            return likeness(start, days), (days,)
        options = [(likeness(start, end), end, best(end, runs - 1)) for end in range(start + 1, days)]
        scored = [(own + rest, (end, *ends)) for own, end, (rest, ends) in options]
        return max(scored, key=lambda option: round(option[0], 4), default=(-np.inf, ()))

    ends = next((ends for runs in range(most, 1, -1) for score, ends in [best(0, runs)] if score > -np.inf), (days,))
    return [range(start, end) for start, end in zip((0, *ends), ends, strict=False)]
