import os
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from benchmarks import themes as benchmark
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.typing import NDArray

from xbook.embedding.embedder import Vectors
from xbook.memory.linking import DayTheme, KnownTheme, find_duplicates, find_strands, find_themes

AXES = np.eye(384, dtype=np.float32)
NO_POSTS = np.zeros((0, 0), dtype=np.float32)


def unit(rows: NDArray[Any]) -> Vectors:
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True), dtype=np.float32)


def story(subject: Vectors, count: int, spread: float = 0.8, seed: int = 0) -> Vectors:
    random = np.random.default_rng([seed, count, int(subject.argmax())])
    return unit(unit(subject) + spread * unit(random.normal(size=(count, len(subject)))))


def theme(theme_id: int, subject: Vectors, size: int = 10) -> KnownTheme:
    return KnownTheme(theme_id, unit(subject) * size, size)


def at_cosine(cosine: float, other_axis: int) -> Vectors:
    """To the first axis."""
    return unit(cosine * AXES[0] + np.sqrt(1 - cosine**2) * AXES[other_axis])


@pytest.fixture
def data() -> Path:
    if not (folder := os.environ.get("XBOOK_TEST_DATA")):
        pytest.skip("XBOOK_TEST_DATA does not name the folder of real posts")
    return Path(folder)


def test_nothing_comes_of_nothing() -> None:
    assert find_themes(NO_POSTS, [theme(1, AXES[0])]) == []
    assert find_strands(NO_POSTS) == []
    assert find_duplicates([]) == []


def test_unrelated_posts_make_no_theme() -> None:
    assert find_themes(AXES[:4], []) == []
    assert find_themes(AXES[:4], [theme(1, AXES[9])]) == []


def test_a_known_story_keeps_its_id_and_a_new_one_has_none() -> None:
    vectors = np.vstack([story(AXES[0], 3), AXES[5], story(AXES[1], 4)])
    assert find_themes(vectors, [theme(7, AXES[0]), theme(8, AXES[2])]) == [
        DayTheme(None, [4, 5, 6, 7]),
        DayTheme(7, [0, 1, 2]),
    ]


def test_two_stories_that_continue_one_theme_are_one() -> None:
    vectors = np.stack([at_cosine(0.5, 1), at_cosine(0.5, 2)] * 2)
    assert len(find_themes(vectors, [])) == 2
    assert find_themes(vectors, [theme(7, AXES[0])]) == [DayTheme(7, [0, 1, 2, 3])]


def test_a_lone_post_needs_to_be_closer_than_a_story() -> None:
    known = [theme(7, AXES[0])]
    assert find_themes(np.stack([at_cosine(0.4, 1)] * 2), known) == [DayTheme(7, [0, 1])]
    assert find_themes(np.stack([at_cosine(0.4, 1)]), known) == []
    assert find_themes(np.stack([at_cosine(0.6, 1)]), known) == [DayTheme(7, [0])]


def test_a_post_leaves_its_story_for_a_theme_that_suits_it_better() -> None:
    vectors = np.stack([AXES[0], AXES[1], AXES[1], at_cosine(0.68, 1)])
    assert find_themes(vectors, []) == [DayTheme(None, [1, 2, 3])]
    assert find_themes(vectors, [theme(7, AXES[0], size=1000)]) == [
        DayTheme(7, [0, 3]),
        DayTheme(None, [1, 2]),
    ]


def test_a_vague_theme_attracts_nothing() -> None:
    vague = KnownTheme(7, story(AXES[0], 1000, spread=3).sum(axis=0), 1000)
    assert find_themes(story(AXES[0], 5), [vague]) == [DayTheme(None, [0, 1, 2, 3, 4])]


def test_an_emptied_theme_is_ignored() -> None:
    known = [theme(1, AXES[0], size=0), theme(2, AXES[0])]
    assert find_themes(story(AXES[0], 2), known) == [DayTheme(2, [0, 1])]


def test_the_older_of_equal_themes_is_continued_in_any_order() -> None:
    known = [theme(9, AXES[0]), theme(2, AXES[0])]
    assert find_themes(story(AXES[0], 2), known) == [DayTheme(2, [0, 1])]


@settings(derandomize=True, database=None, deadline=None)
@given(seed=st.integers(0, 2**32), posts=st.integers(1, 120), themes=st.integers(0, 20))
def test_no_post_or_id_is_used_twice(seed: int, posts: int, themes: int) -> None:
    random = np.random.default_rng(seed)
    vectors = unit(random.normal(size=(posts, 24)))
    subjects = unit(random.normal(size=(themes, 24)))
    found = find_themes(vectors, [theme(number, subject) for number, subject in enumerate(subjects)])
    members = [index for each in found for index in each.members]
    ids = [each.theme_id for each in found if each.theme_id is not None]
    assert len(set(members)) == len(members)
    assert len(set(ids)) == len(ids)
    assert all(len(each.members) > 1 for each in found if each.theme_id is None)
    strands = find_strands(vectors)
    assert sorted(index for strand in strands for index in strand) == list(range(posts))
    assert len(strands) <= 10
    assert min(map(len, strands)) >= min(3, posts)


def test_a_story_splits_into_its_sub_stories_and_a_straggler_joins_the_nearest() -> None:
    parts = [story(AXES[0] + 0.6 * AXES[part], 20, spread=0.6, seed=part) for part in range(1, 6)]
    straggler = unit(AXES[0] + 0.15 * AXES[3] + 2 * AXES[9])
    vectors = np.vstack([*parts, straggler])
    assert len(find_themes(vectors, [])) == 1
    assert find_strands(vectors) == [
        [*range(40, 60), 100],
        *(list(range(start, start + 20)) for start in (0, 20, 60, 80)),
    ]


def test_rewordings_of_one_post_are_one_strand() -> None:
    assert find_strands(np.stack([AXES[0], at_cosine(0.97, 1)] * 5)) == [list(range(10))]
    assert find_strands(np.stack([AXES[0]] * 8)) == [list(range(8))]


def test_twins_merge_into_the_oldest_and_neighbours_stay() -> None:
    known = [theme(9, AXES[0], 500), theme(4, at_cosine(0.97, 1)), theme(6, at_cosine(0.97, 2))]
    assert find_duplicates([*known, theme(1, at_cosine(0.8, 3))]) == [(6, 4), (9, 4)]


def test_a_chain_of_similar_themes_does_not_snowball_over_the_weeks() -> None:
    angles = np.radians(np.arange(0, 180, 15))
    known = {n: theme(n, np.cos(angle) * AXES[0] + np.sin(angle) * AXES[1]) for n, angle in enumerate(angles)}
    while pairs := find_duplicates(list(known.values())):
        for duplicate, survivor in pairs:
            gone, kept = known.pop(duplicate), known[survivor]
            known[survivor] = KnownTheme(survivor, kept.total + gone.total, kept.size + gone.size)
    assert 4 <= len(known) < len(angles)


def test_themes_agree_with_human_labels(data: Path) -> None:
    assert min(benchmark.labelled_agreement(data)) >= 0.92


def test_a_real_story_keeps_one_theme_over_days(data: Path) -> None:
    """The whole month takes a minute to embed, so it is left to the benchmark."""
    days = benchmark.usual_days(data, date(2020, 10, 1), 7)
    themes = benchmark.follow_themes(days, consolidate=True)
    held, purity, _ = benchmark.story_shares(days, themes, benchmark.BARRETT, benchmark.all_words)
    assert held >= 0.7
    assert purity >= 0.5
    assert max(map(len, themes)) <= 0.15 * sum(len(day.posts) for day in days)
