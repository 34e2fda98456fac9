"""How well codes tell classes apart: the accuracy of a linear and of an RBF SVM that learn from other codes."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from repjax.data.folds import place_in_class
from repjax.data.items import Item

# For centred codes whose mean squared length is 1.
LINEAR_C, RBF_C, RBF_GAMMA = 30.0, 10.0, 1.0
# Of each class. It bounds a kernel matrix.
MOST_TO_LEARN = 7000
_HELD_OUT_SHARE = 0.2
_FIRST_WORKING_SET, _TOLERANCE = 1000, 1e-2


class Result(NamedTuple):
    items: Sequence[Item]
    error: np.ndarray
    embedding: np.ndarray | None = None


class Measured(NamedTuple):
    result: Result
    metrics: dict[str, float | None]


def held_out(labels: np.ndarray) -> np.ndarray:
    """The last fifth of each class, since neighbours in a folder are often near-duplicates. A lone example stays."""
    place, size = place_in_class(labels)
    return (place >= np.floor((1 - _HELD_OUT_SHARE) * size)) & (size > 1)


def accuracies(known: np.ndarray, labels: np.ndarray, new: np.ndarray, truth: np.ndarray) -> dict[str, float | None]:
    used = place_in_class(labels)[0] < MOST_TO_LEARN
    known, labels = known[used], labels[used]
    mean, length = known.mean(axis=0), max(np.sqrt(known.var(axis=0).sum()), np.float32(1e-12))
    known, new = (known - mean) / length, (new - mean) / length
    with ThreadPoolExecutor() as pool:  # Each solver keeps just one core busy.
        named = pool.map(lambda svm: svm(known, labels, new), (linear_svm, rbf_svm))
    return {name: float(np.mean(each == truth)) for name, each in zip(("accuracy", "rbf_accuracy"), named, strict=True)}


def linear_svm(known: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    from sklearn.svm import LinearSVC  # Slow to import, and embedding does not need it.

    return LinearSVC(C=LINEAR_C, dual=True, tol=0.1, max_iter=10_000, random_state=0).fit(known, labels).predict(new)


def rbf_svm(known: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    """As scikit-learn's `SVC`, one class against one, which would take minutes to compute its own kernels."""
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import SVC

    def margins(first: str, second: str) -> np.ndarray:
        """Solves on a working set, which grows by whatever lies within its margin until nothing does."""
        pair = np.flatnonzero((labels == first) | (labels == second))
        rows, signs = known[pair], np.where(labels[pair] == first, 1, -1)
        working = place_in_class(signs)[0] < _FIRST_WORKING_SET // 2
        while True:
            machine = SVC(C=RBF_C, kernel="precomputed").fit(rbf_kernel(rows[working], gamma=RBF_GAMMA), signs[working])
            support, weights = rows[working][machine.support_], machine.dual_coef_[0]
            within = signs * (rbf_kernel(rows, support, RBF_GAMMA) @ weights + machine.intercept_) < 1 - _TOLERANCE
            if not (within & ~working).any():
                return rbf_kernel(new, support, RBF_GAMMA) @ weights + machine.intercept_
            working |= within

    classes = np.unique(labels)
    votes = np.zeros((len(new), len(classes)), int)
    for first, second in itertools.combinations(range(len(classes)), 2):
        votes[np.arange(len(new)), np.where(margins(classes[first], classes[second]) > 0, first, second)] += 1
    return classes[votes.argmax(axis=1)]
