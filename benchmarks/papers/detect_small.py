"""`detect_small` with each class normal in turn, on the official split, beside two detectors on pixels.

python -m benchmarks.papers.detect_small --data=mnist.npz
"""

import time

import numpy as np
from absl import app, flags
from sklearn.metrics import roc_auc_score

import repjax
from benchmarks import tables
from benchmarks.papers import arrays

DATA = flags.DEFINE_string("data", None, "A source with train and test parts.", required=True)
BASELINES = {"5th neighbour, pixels": arrays.fifth_neighbour, "PCA-50 residual": arrays.pca_residual}


def main(_: list[str]) -> None:
    (train, train_labels), (test, labels) = arrays.read(DATA.value, "train"), arrays.read(DATA.value, "test")
    classes, seconds = np.unique(train_labels), []
    areas: dict[str, list[float]] = {name: [] for name in ["`detect_small`", *BASELINES]}
    for label in classes:
        normal, start = train[train_labels == label], time.perf_counter()
        model = repjax.fit(normal, "detect_small")
        seconds.append(time.perf_counter() - start)
        others = (baseline(arrays.rows(normal), arrays.rows(test)) for baseline in BASELINES.values())
        for row, scores in zip(areas.values(), [model.score(test).score, *others], strict=True):
            row.append(roc_auc_score(labels != label, scores))
    rows = ([name, *(f"{area:.3f}" for area in [*row, np.mean(row)])] for name, row in areas.items())
    print(tables.markdown(["AUROC", *classes, "mean"], rows))
    print(f"\nA fit took {min(seconds):.0f} to {max(seconds):.0f} s.")


if __name__ == "__main__":
    app.run(main)
