"""How one day's posts become themes that keep their identity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xbook.embedding.embedder import Vectors
from xbook.memory.clustering import average_link, largest_first, nearest_rows

_STORY_DISTANCE = 0.67
_LINK_COSINE = 0.7
_STRAND_DISTANCE = 0.5
_DUPLICATE_COSINE = 0.85


@dataclass(frozen=True)
class KnownTheme:
    theme_id: int
    total: Vectors
    """The sum of the unit vectors of all its posts so far."""
    size: int


@dataclass(frozen=True)
class DayTheme:
    theme_id: int | None
    """None for a new theme."""
    members: list[int]


def find_themes(vectors: Vectors, known: Sequence[KnownTheme]) -> list[DayTheme]:
    """The day's themes, largest first. Posts in no theme are left out."""
    clusters = average_link(vectors, _STORY_DISTANCE)
    themes: list[DayTheme] = []
    linked: dict[int, list[int]] = {}
    if known and clusters:
        nearest, cosine = nearest_rows(_directions(vectors, clusters), _known_directions(known))
    for number, cluster in enumerate(clusters):
        if known and cosine[number] >= _LINK_COSINE:
            linked.setdefault(known[nearest[number]].theme_id, []).extend(cluster)
        elif len(cluster) >= 2:
            themes.append(DayTheme(None, cluster))
    themes += [DayTheme(theme_id, sorted(members)) for theme_id, members in linked.items()]
    return sorted(themes, key=lambda theme: (-len(theme.members), theme.members[0]))


def find_strands(vectors: Vectors) -> list[list[int]]:
    """One theme's posts of one day as sub-stories, largest first. Every post is in one."""
    clusters = average_link(vectors, _STRAND_DISTANCE)
    if not clusters:
        return []
    strands = [cluster for cluster in clusters[:10] if len(cluster) >= 3] or clusters[:1]
    stragglers = [index for cluster in clusters[len(strands) :] for index in cluster]
    nearest, _ = nearest_rows(vectors[stragglers], _directions(vectors, strands))
    for index, strand in zip(stragglers, nearest, strict=True):
        strands[strand].append(index)
    return largest_first(strands)


def find_duplicates(known: Sequence[KnownTheme]) -> list[tuple[int, int]]:
    """Pairs of a duplicate's id and the id that survives, which is the lower and so the older."""
    if not known:
        return []
    groups = average_link(_known_directions(known), 1 - _DUPLICATE_COSINE)
    ids = [sorted(known[index].theme_id for index in group) for group in groups]
    return sorted((duplicate, group[0]) for group in ids for duplicate in group[1:])


def _directions(vectors: Vectors, clusters: list[list[int]]) -> Vectors:
    return _unit(np.stack([vectors[cluster].sum(axis=0) for cluster in clusters]))


def _known_directions(known: Sequence[KnownTheme]) -> Vectors:
    return _unit(np.stack([theme.total for theme in known]))


def _unit(totals: Vectors) -> Vectors:
    directions: Vectors = totals / np.linalg.norm(totals, axis=1, keepdims=True)
    return directions
