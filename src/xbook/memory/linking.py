"""How one day's posts become themes that keep their identity.

Closeness is the average cosine over all pairs of posts, which is the dot product of two means. Unlike the
cosine to a centroid, it falls as a theme grows vague, so a vague theme stops attracting posts.
The thresholds were measured with MiniLM; `benchmarks/themes.py` shows what a change does.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xbook.embedding.embedder import Vectors
from xbook.memory.clustering import Indices, average_link, largest_first, product_blocks

# Under 0.60 one story falls into pieces; past 0.65 neighbouring stories of a busy day run together.
_STORY_DISTANCE = 0.62
# Looser than within a day, because a story's wording moves on from one day to the next.
_CONTINUES_THEME = 0.33
# Nothing else of the day vouches for a lone post, so it needs more to bring a theme back.
_LONE_POST_CONTINUES_THEME = 0.45
# A post moves only to a theme that it is as close to as that theme's own posts typically are.
_POST_MOVES = 0.39
# A small theme is always tighter than the running story that it is an offshoot of, and would keep its
# posts. This much closeness is credited for each doubling of a theme's size.
_CREDIT_PER_DOUBLING = 0.04
_MIN_NEW_THEME_POSTS = 2

# Measured on what is left of each post once the theme's mean is taken away; 1 would be unrelated.
_STRAND_DISTANCE = 0.85
# Fewer posts cannot carry a section, and more sections cannot be read as one chapter.
_MIN_STRAND_POSTS = 3
_MAX_STRANDS = 10

# Cosine distance between centroids. Distinct but neighbouring stories were seen as close as 0.14.
_DUPLICATE_DISTANCE = 0.1

_NONE = -1


@dataclass(frozen=True)
class KnownTheme:
    theme_id: int
    """Lower for an older theme."""
    total: Vectors
    """The sum of the unit vectors of all its posts so far."""
    size: int


@dataclass(frozen=True)
class DayTheme:
    theme_id: int | None
    """None for a new theme."""
    members: list[int]


def find_themes(vectors: Vectors, known: Sequence[KnownTheme]) -> list[DayTheme]:
    """The day's themes, largest first, with each known id at most once. Posts in no theme are left out."""
    known = _oldest_first(known)
    drafts = _link_stories(vectors, known)
    if not drafts:
        return []
    themes = [
        DayTheme(draft.theme_id, members)
        for draft, members in zip(drafts, _settle_posts(vectors, drafts, known), strict=True)
        if len(members) >= (_MIN_NEW_THEME_POSTS if draft.theme_id is None else 1)
    ]
    return sorted(themes, key=lambda theme: (-len(theme.members), theme.members[0]))


def find_strands(vectors: Vectors) -> list[list[int]]:
    """One theme's posts of one day as sub-stories, largest first. Every post is in exactly one."""
    if len(vectors) == 0:
        return []
    # What all the posts share would make one giant strand of them. What is left tells them apart.
    particulars = _unit(vectors - vectors.mean(axis=0))
    clusters = average_link(particulars, _STRAND_DISTANCE)
    strands = [cluster for cluster in clusters[:_MAX_STRANDS] if len(cluster) >= _MIN_STRAND_POSTS]
    if len(strands) < 2:
        return [list(range(len(vectors)))]
    stragglers = clusters[len(strands) :]
    if stragglers:
        nearest, _ = _nearest(_means(vectors, stragglers), _unit(_means(vectors, strands)))
        for cluster, strand in zip(stragglers, nearest, strict=True):
            strands[strand] += cluster
    # Taking the mean away also magnifies the slight differences between rewordings of one post.
    alike = average_link(_unit(_means(vectors, strands)), _DUPLICATE_DISTANCE)
    return largest_first([post for strand in group for post in strands[strand]] for group in alike)


def find_duplicates(known: Sequence[KnownTheme]) -> list[tuple[int, int]]:
    """Pairs of a duplicate's id and the older id that survives it. A survivor is never a duplicate."""
    known = _oldest_first(known)
    if not known:
        return []
    # Average link, so that a chain of themes, each like the next, does not become one.
    groups = average_link(_unit(np.stack([theme.total for theme in known])), _DUPLICATE_DISTANCE)
    return sorted((known[index].theme_id, known[oldest].theme_id) for oldest, *rest in groups for index in rest)


def _oldest_first(known: Sequence[KnownTheme]) -> list[KnownTheme]:
    """Ties then fall the same way in whatever order the themes were read. An emptied theme has no mean."""
    return sorted((theme for theme in known if theme.size), key=lambda theme: theme.theme_id)


def _link_stories(vectors: Vectors, known: Sequence[KnownTheme]) -> list[DayTheme]:
    """Clusters the day on its own, so that history cannot tear a new story apart, then names the stories."""
    stories = average_link(vectors, _STORY_DISTANCE)
    continued: dict[int, list[int]] = {}
    new: list[DayTheme] = []
    for story, theme_id in zip(stories, _continued_ids(vectors, stories, known), strict=True):
        if theme_id is not None:
            continued.setdefault(theme_id, []).extend(story)
        elif len(story) >= _MIN_NEW_THEME_POSTS:
            new.append(DayTheme(None, story))
    return [DayTheme(theme_id, members) for theme_id, members in continued.items()] + new


def _continued_ids(vectors: Vectors, stories: list[list[int]], known: Sequence[KnownTheme]) -> list[int | None]:
    if not known or not stories:
        return [None] * len(stories)
    known_means = np.stack([theme.total / theme.size for theme in known], dtype=np.float32)
    nearest, closeness = _nearest(_means(vectors, stories), known_means)
    needed = [_CONTINUES_THEME if len(story) > 1 else _LONE_POST_CONTINUES_THEME for story in stories]
    return [known[index].theme_id if close else None for index, close in zip(nearest, closeness >= needed, strict=True)]


def _settle_posts(vectors: Vectors, drafts: list[DayTheme], known: Sequence[KnownTheme]) -> list[list[int]]:
    """Each draft's members once every post has moved to the draft that suits it, history included."""
    history = {theme.theme_id: theme for theme in known}
    totals = np.stack([vectors[draft.members].sum(axis=0) for draft in drafts])
    sizes = np.array([len(draft.members) for draft in drafts], dtype=np.float32)
    homes = np.full(len(vectors), _NONE)
    for number, draft in enumerate(drafts):
        homes[draft.members] = number
        if draft.theme_id is not None:
            totals[number] += history[draft.theme_id].total
            sizes[number] += history[draft.theme_id].size
    credit = _CREDIT_PER_DOUBLING * np.log2(sizes)
    for rows, closeness in product_blocks(vectors, totals / sizes[:, None]):
        in_reach = closeness >= _POST_MOVES
        best = np.where(in_reach, closeness + credit, -np.inf).argmax(axis=1)
        homes[rows] = np.where(in_reach.any(axis=1), best, homes[rows])
    members: list[list[int]] = [[] for _ in drafts]
    for post in np.flatnonzero(homes != _NONE):
        members[homes[post]].append(int(post))
    return members


def _nearest(queries: Vectors, candidates: Vectors) -> tuple[Indices, Vectors]:
    """For each query, the first candidate with the greatest dot product, and that product."""
    nearest = np.zeros(len(queries), dtype=np.intp)
    greatest = np.zeros(len(queries), dtype=np.float32)
    for rows, products in product_blocks(queries, candidates):
        nearest[rows], greatest[rows] = products.argmax(axis=1), products.max(axis=1)
    return nearest, greatest


def _means(vectors: Vectors, groups: list[list[int]]) -> Vectors:
    return np.stack([vectors[group].mean(axis=0) for group in groups])


def _unit(vectors: Vectors) -> Vectors:
    """A zero vector stays zero."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32, copy=False)
