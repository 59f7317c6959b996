"""The quality of themes: `XBOOK_TEST_DATA=<folder> python benchmarks/themes.py`."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import count
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from xbook.config.calendar import DAY, window_of
from xbook.config.settings import DEFAULT_EMBEDDING_MODEL, Schedule
from xbook.embedding.embedder import Vectors, embedder_for
from xbook.embedding.text import plain_text, subject_text
from xbook.memory.linking import KnownTheme, find_duplicates, find_themes
from xbook.posts import Post
from xbook.sources.files import list_files, read_files

BARRETT, RELIEF = r"barrett|\bacb\b", "stimulus|relief"


@dataclass(frozen=True)
class Day:
    posts: list[Post]
    """Those with a subject, which are the rows of `vectors`."""
    vectors: Vectors
    wordless: int


def embed(texts: Sequence[str]) -> Vectors:
    return embedder_for(DEFAULT_EMBEDDING_MODEL).embed(texts)


def labelled_agreement(data: Path) -> tuple[float, float]:
    """ARI on Tweet89, with each post in no theme as its own cluster, then with all of them as one."""
    lines = (data / "labelled/clustering-tweet89/dev.tsv").read_text().splitlines()
    truth, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
    apart = -1 - np.arange(len(lines))
    for number, theme in enumerate(find_themes(embed([plain_text(text) for text in texts]), [])):
        apart[theme.members] = number
    return adjusted_rand_score(truth, apart), adjusted_rand_score(truth, np.maximum(apart, -1))


def usual_days(data: Path, first: date, days: int) -> list[Day]:
    posts = read_files(list_files([data / "usual"])).posts
    found = []
    for offset in range(days):
        window = window_of(first + offset * DAY, Schedule())
        inside = [post for post in posts if post.posted_at in window]
        worded = [post for post in inside if subject_text(post)]
        found.append(Day(worded, embed([subject_text(post) for post in worded]), len(inside) - len(worded)))
    return found


def follow_themes(days: Sequence[Day], consolidate: bool) -> list[list[Post]]:
    """Each theme's posts after the days are fed one by one, with or without a weekly consolidation."""
    posts: dict[int, list[Post]] = {}
    totals: dict[int, Vectors] = {}
    new_ids = count()

    def known() -> list[KnownTheme]:
        return [KnownTheme(theme_id, total, len(posts[theme_id])) for theme_id, total in totals.items()]

    for number, day in enumerate(days, start=1):
        for theme in find_themes(day.vectors, known()):
            theme_id = next(new_ids) if theme.theme_id is None else theme.theme_id
            posts.setdefault(theme_id, []).extend(day.posts[index] for index in theme.members)
            totals[theme_id] = totals.get(theme_id, 0) + day.vectors[theme.members].sum(axis=0)
        if consolidate and number % 7 == 0:
            for duplicate, survivor in find_duplicates(known()):
                posts[survivor] += posts.pop(duplicate)
                totals[survivor] += totals.pop(duplicate)
    return list(posts.values())


def all_words(post: Post) -> str:
    return f"{post.text}\n{post.context}"


def own_words(post: Post) -> str:
    return post.text


def story_shares(
    days: Sequence[Day], themes: list[list[Post]], pattern: str, words: Callable[[Post], str]
) -> tuple[float, float, float]:
    """For the theme with most matches: its share of all matches, then the share that matches of its posts,
    and of its posts that have such words (a repost has none of its own)."""

    def matches(posts: list[Post]) -> int:
        return sum(bool(re.search(pattern, words(post), re.IGNORECASE)) for post in posts)

    theme = max(themes, key=matches)
    held = matches(theme)
    everywhere = sum(matches(day.posts) for day in days)
    return held / everywhere, held / len(theme), held / sum(bool(words(post)) for post in theme)


def report_month(days: list[Day], label: str, consolidate: bool) -> None:
    themes = follow_themes(days, consolidate)
    largest = max(map(len, themes)) / sum(len(day.posts) + day.wordless for day in days)
    print(f"{label}: {len(themes)} themes, the largest with {largest:.1%} of the posts (at most 15%)")
    for pattern, target in ((BARRETT, 0.7), (RELIEF, 0.6)):
        for words in (all_words, own_words):
            held, purity, worded_purity = story_shares(days, themes, pattern, words)
            print(
                f"  {pattern} in {words.__name__}: holds {held:.0%} (at least {target:.0%}); "
                f"{purity:.0%} of the theme matches, {worded_purity:.0%} of its posts with such words"
            )


def main() -> None:
    if not (folder := os.environ.get("XBOOK_TEST_DATA")):
        sys.exit("Set XBOOK_TEST_DATA to the folder that holds usual/ and labelled/.")
    apart, together = labelled_agreement(Path(folder))
    print(f"Tweet89 ARI: {apart:.3f}, or {together:.3f} with themeless posts as one cluster (at least 0.92)")
    days = usual_days(Path(folder), date(2020, 10, 1), 29)
    report_month(days, "In order", consolidate=False)
    report_month(days, "In order, consolidated weekly", consolidate=True)
    report_month(days[::-1], "In reverse, consolidated weekly", consolidate=True)


if __name__ == "__main__":
    main()
