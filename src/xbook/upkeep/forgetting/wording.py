"""Finds forgotten words where no id points to them: in titles, claims, notes and logs."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from xbook.embedding.text import plain_text

_RUN_WORDS, _SHORTEST_RUN = 5, 3
_SHORTEST_TELLING_WORD = 4

Run = tuple[str, ...]


class Wording:
    """The words that the removed posts have, and the posts that stay do not."""

    def __init__(self, removed: Iterable[str], kept: Iterable[str]) -> None:
        texts = list(map(_words, removed))
        self._lengths = {min(len(words), _RUN_WORDS) for words in texts if len(words) >= _SHORTEST_RUN}
        self._runs = {run for words in texts for run in _runs(words, min(max(len(words), _SHORTEST_RUN), _RUN_WORDS))}
        self._terms = {term for words in texts for term in _terms(words)}
        for words in map(_words, kept if texts else ()):
            self._runs.difference_update(self._runs_in(words))
            self._terms.difference_update(_terms(words))

    def is_repeated_in(self, text: str) -> bool:
        """Five words in a row, or all of a shorter post."""
        return bool(self._runs) and not self._runs.isdisjoint(self._runs_in(_words(text.replace("\\n", " "))))

    def gave(self, name: str) -> bool:
        """A name is a few words, so one word or pair is enough."""
        return self.is_repeated_in(name) or not self._terms.isdisjoint(_terms(_words(name)))

    def _runs_in(self, words: Run) -> Iterator[Run]:
        return (run for length in self._lengths for run in _runs(words, length))


def _words(text: str) -> Run:
    return tuple(re.findall(r"[^\W_]+", plain_text(text).lower()))


def _runs(words: Run, length: int) -> Iterator[Run]:
    return (words[start : start + length] for start in range(len(words) - length + 1))


def _terms(words: Run) -> Iterator[Run]:
    yield from ((word,) for word in words if _is_telling(word))
    yield from (pair for pair in pairwise(words) if all(map(_is_telling, pair)))


def _is_telling(word: str) -> bool:
    return len(word) >= _SHORTEST_TELLING_WORD or not word.isascii()
