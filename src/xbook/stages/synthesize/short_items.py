"""Picks the short items: quotes that fit no chapter."""

from collections import Counter
from collections.abc import Mapping, Sequence

from xbook.language.passages import INLINE_WORDS, QUOTABLE, Passage
from xbook.stages.synthesize.candidates import Candidate
from xbook.stages.synthesize.day import Day

_MOST_ITEMS, _ITEMS_AN_ACCOUNT = 14, 3
_QUALITY = 0.66
_FEW_LEFT = 5
_SAME_SUBJECT_COSINE = 0.55
_MOST_WEIGHED = 400


def choose_short_items(
    day: Day, leftovers: Sequence[Candidate], theme_sizes: Mapping[str, int], words: int
) -> list[Passage]:
    """The best of the rest, each on a subject of its own. `theme_sizes` says, by post, how many shared it."""

    def merit(entry: Candidate) -> float:
        return float(entry.appeal * theme_sizes.get(entry.post_id, 1) ** 0.2)

    # With little else to read, whatever stands alone is worth its place.
    least = _QUALITY if len(leftovers) > _FEW_LEFT else QUOTABLE
    waiting = [
        (entry, passage)
        for entry in sorted(leftovers, key=merit, reverse=True)[:_MOST_WEIGHED]
        if (passage := entry.shortened(INLINE_WORDS)) and passage.quality >= least
    ]
    picks: list[Passage] = []
    voices: Counter[str] = Counter()
    while len(picks) < _MOST_ITEMS and (waiting := [item for item in waiting if item[1].words < words]):
        best, passage = max(waiting, key=lambda item: merit(item[0]) * 0.7 ** voices[item[0].post.handle])
        picks.append(passage)
        voices[best.post.handle] += 1
        words -= passage.words + 1
        waiting = [
            (entry, passage)
            for entry, passage in waiting
            if voices[entry.post.handle] < _ITEMS_AN_ACCOUNT
            and day.vectors[entry.post_id] @ day.vectors[best.post_id] < _SAME_SUBJECT_COSINE
        ]
    return picks
