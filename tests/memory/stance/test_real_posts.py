"""The figures that docs/stances.md promises. benchmarks/stance.py prints them in full."""

import os
from pathlib import Path
from statistics import mean

import pytest
from benchmarks import stance

from xbook.sources.files import list_files, read_files

DATA = os.environ.get("XBOOK_TEST_DATA", "")

pytestmark = pytest.mark.skipif(not DATA, reason="XBOOK_TEST_DATA does not name the folder of real posts")


@pytest.fixture(scope="module")
def trials():
    return [stance.try_claim(Path(DATA), claim) for claim in stance.CLAIMS]


@pytest.mark.parametrize(("figure", "least"), [("right", 0.8), ("reached", 0.5), ("minority right", 0.25)])
def test_held_out_posts(trials, figure, least):
    assert mean(stance.accuracy(trials)[figure]) >= least


@pytest.mark.parametrize(("folder", "step", "most"), [("tech", 8, 0.01), ("usual", 15, 0.02)])
def test_posts_on_other_subjects_get_no_stance(trials, folder, step, most):
    texts = [post.text for post in read_files(list_files([Path(DATA) / folder])).posts[::step]]
    for trial in trials:
        assert mean(found is not None for found in trial.classifier.judge(texts, stance.embed)) < most


@pytest.mark.parametrize("side", ["for", "against"])
def test_steady_accounts_keep_their_view(trials, side):
    assert max(stance.false_changes(trial, side, replacement=True) for trial in trials) < 0.05
