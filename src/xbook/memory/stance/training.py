"""Fits the two linear models of a classifier. Only this module needs scikit-learn."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xbook.embedding.embedder import Vectors
from xbook.memory.stance.ngrams import Vocabulary
from xbook.resources import bundled

Weights = NDArray[np.float64]
"""A row for each class: the weights of the vector, those of the n-grams, then the intercept."""

_INVERSE_PENALTY = 3.0
_FOLDS = 5
# Tidy examples separate perfectly, which would make every judgement certain: hence the upper end.
_SHARPNESS_RANGE = np.linspace(0.5, 2.5, 41)


def background_posts() -> list[str]:
    """These ship with xbook, so that no judgement depends on which posts have been stored."""
    lines = (bundled("include") / "stance" / "background.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("# ")]


def features(texts: Sequence[str], vectors: Vectors, vocabulary: Vocabulary) -> Any:
    """A sparse matrix with a row for each text."""
    from scipy import sparse

    columns, values = zip(*map(vocabulary.weigh, texts), strict=True)
    starts = np.cumsum([0, *map(len, columns)])
    shape = len(texts), len(vocabulary.ngrams)
    ngrams = sparse.csr_matrix((np.concatenate(values), np.concatenate(columns), starts), shape=shape)
    return sparse.hstack([sparse.csr_matrix(vectors), ngrams], format="csr")


def on_one_thread() -> AbstractContextManager[object]:
    """On a busy machine, BLAS's threads spin and make these small fits many times slower."""
    import sklearn.linear_model  # noqa: F401  The limit covers only the libraries that are loaded.
    from threadpoolctl import threadpool_limits

    limit: AbstractContextManager[object] = threadpool_limits(1)
    return limit


def fit(rows: Any, classes: NDArray[np.intp]) -> Weights:
    """Classes weigh the same whatever their size, or the minority side would rarely be found."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=1000).fit(rows, classes)
    return np.column_stack([model.coef_, model.intercept_])


def fit_calibrated(rows: Any, classes: NDArray[np.intp]) -> Weights:
    """Scaled to how well held-out examples are judged, so that a muddled claim gives low confidence."""
    from scipy.special import log_softmax
    from sklearn.model_selection import StratifiedKFold

    scores = np.zeros((len(classes), classes.max() + 1))
    for taught, held_out in StratifiedKFold(_FOLDS).split(classes, classes):
        weights = fit(rows[taught], classes[taught])
        scores[held_out] = rows[held_out] @ weights[:, :-1].T + weights[:, -1]

    def likelihood(sharpness: float) -> float:
        of_truth = log_softmax(sharpness * scores, axis=1)[np.arange(len(classes)), classes]
        return float(np.average(of_truth, weights=1 / np.bincount(classes)[classes]))

    return fit(rows, classes) * float(max(_SHARPNESS_RANGE, key=likelihood))
