"""Whether each chapter tells one story, the one that it announces, in order."""

from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np

from xbook.book.edition import Chapter
from xbook.book.snapshot import Material
from xbook.embedding.embedder import Vectors
from xbook.stages.evaluate.order import order_faults
from xbook.stages.evaluate.statements import content_roots, post_roots, shares_language

# The cosine of a post to the rest of a chapter: about the first for a stranger, the second on one story.
_UNRELATED, _RELATED = 0.2, 0.55
# A headline adds words of its own, a post need not name its subject, and an answer may come from another story.
_ENOUGH = 0.5
_UNTITLED = 0.5
_KEPT_AFTER_A_FAULT = 0.7


class Coherence(NamedTuple):
    """The first three run from 0 to 1."""

    unity: float
    title_fit: float
    theme_fit: float
    order_faults: float

    @property
    def value(self) -> float:
        titled = _UNTITLED + (1 - _UNTITLED) * self.title_fit
        return float(self.unity * titled * self.theme_fit * _KEPT_AFTER_A_FAULT**self.order_faults)


def coherence_of(chapter: Chapter, material: Material, vectors: Mapping[str, Vectors]) -> Coherence | None:
    """None for a chapter with fewer than two posts to compare."""
    cited = [vectors[post_id] for post_id in chapter.sources if post_id in vectors]
    if len(cited) < 2:
        return None
    rests = np.sum(cited, axis=0) - np.stack(cited)
    cosines = (float(vector @ rest / np.linalg.norm(rest)) for vector, rest in zip(cited, rests, strict=True))
    unity = fmean(min(1, max(0, (cosine - _UNRELATED) / (_RELATED - _UNRELATED))) for cosine in cosines)
    return Coherence(
        unity, _title_fit(chapter, material), _theme_fit(chapter, material), order_faults(chapter, material)
    )


def _title_fit(chapter: Chapter, material: Material) -> float:
    """How much of the title is in the cited posts, and how many of them touch it."""
    title = set(content_roots(chapter.title))
    if not title or not shares_language(material):
        return 1
    shared = [title & post_roots(material.posts[post_id]) for post_id in chapter.sources if post_id in material.posts]
    found, touching = len(set().union(*shared)) / len(title), fmean(map(bool, shared))
    return min(1, found / _ENOUGH) * min(1, touching / _ENOUGH)


def _theme_fit(chapter: Chapter, material: Material) -> float:
    """Against every post that memory files under the theme, not the ones that were chosen for quoting."""
    plans = [plan for plan in material.snapshot.outline.chapters if plan.theme_id == chapter.theme_id]
    theme = {post_id for plan in plans for post_id in (*plan.post_ids, *(plan.brief.earlier if plan.brief else ()))}
    return min(1, fmean(post_id in theme for post_id in chapter.sources) / _ENOUGH)
