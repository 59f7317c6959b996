"""Exact average-link clustering without a distance matrix.

The average cosine between two clusters is the dot product of their means, so a cluster is one vector.
A merged cluster is never nearer to a third than its nearer half was, so two clusters that are each
other's nearest can merge at once, and a cluster with nothing in reach is finished.
"""

import numpy as np
from numpy.typing import NDArray

from xbook.embedding.embedder import Vectors

Indices = NDArray[np.intp]

# Similarities held at a time: 32 MB, however many vectors there are.
_BLOCK_CELLS = 8_000_000


def average_link(vectors: Vectors, max_distance: float) -> list[list[int]]:
    """Merges clusters of unit vectors while their average cosine distance is at most `max_distance`.

    Every index is in one cluster. The largest cluster comes first, then the one with the first index.
    """
    members = _identical_rows(vectors)
    means = vectors[[group[0] for group in members]].astype(np.float32)
    finished: list[list[int]] = []
    nearest = np.zeros(len(members), dtype=np.intp)
    similarity = np.zeros(len(members), dtype=np.float32)
    stale = np.ones(len(members), dtype=bool)
    while len(members) > 1:
        rows = np.flatnonzero(stale)
        nearest[rows], similarity[rows] = nearest_rows(means[rows], means, excluding=rows)
        staying = similarity >= 1 - max_distance
        finished += [members[row] for row in np.flatnonzero(~staying)]
        merged = np.zeros(len(members), dtype=bool)
        for kept in _reciprocal(nearest, similarity, staying):
            absorbed = nearest[kept]
            share = len(members[absorbed]) / (len(members[kept]) + len(members[absorbed]))
            means[kept] += share * (means[absorbed] - means[kept])
            members[kept] += members[absorbed]
            merged[kept], staying[absorbed] = True, False
        stale = (merged | merged[nearest] | ~staying[nearest])[staying]
        nearest = (np.cumsum(staying) - 1)[nearest][staying]
        means, similarity = means[staying], similarity[staying]
        members = [members[row] for row in np.flatnonzero(staying)]
    return largest_first([*finished, *members])


def nearest_rows(
    queries: Vectors, candidates: Vectors, excluding: Indices | None = None
) -> tuple[Indices, Vectors]:
    """For each query, the first candidate with the greatest dot product, and that product."""
    nearest = np.zeros(len(queries), dtype=np.intp)
    similarity = np.zeros(len(queries), dtype=np.float32)
    step = max(1, _BLOCK_CELLS // len(candidates))
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        products = queries[block] @ candidates.T
        rows = np.arange(len(products))
        if excluding is not None:
            products[rows, excluding[block]] = -np.inf
        nearest[block] = products.argmax(axis=1)
        similarity[block] = products[rows, nearest[block]]
    return nearest, similarity


def largest_first(groups: list[list[int]]) -> list[list[int]]:
    return sorted((sorted(group) for group in groups), key=lambda group: (-len(group), group[0]))


def _identical_rows(vectors: Vectors) -> list[list[int]]:
    """Copies would all name the same neighbour, and so merge one a round."""
    groups: dict[bytes, list[int]] = {}
    for index, vector in enumerate(vectors):
        groups.setdefault(vector.tobytes(), []).append(index)
    return list(groups.values())


def _reciprocal(nearest: Indices, similarity: Vectors, in_reach: NDArray[np.bool_]) -> Indices:
    rows = np.arange(len(nearest))
    usable = in_reach & in_reach[nearest]
    pairs = np.flatnonzero(usable & (nearest[nearest] == rows) & (rows < nearest))
    if len(pairs) or not usable.any():
        return pairs
    return rows[usable][[similarity[usable].argmax()]]
