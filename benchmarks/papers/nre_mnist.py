"""NRE's Table 1: SVMs on the codes of autoencoders that share a network and a number of steps, and on PCA.

python -m benchmarks.papers.nre_mnist --data=mnist.npz [--set=relational.epochs=80]
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from absl import app
from sklearn.decomposition import PCA

import repjax
from benchmarks import tables
from benchmarks.papers import arrays, nre_protocol
from repjax.tasks import codes

AUTOENCODERS: dict[str, dict[str, Any]] = {
    "NRE": {"relational": True},
    "denoising": {"relational": False},
    "NRE, no noise": {"relational": True, "input_noise": 0},
    "plain": {"relational": False, "input_noise": 0},
    "context": {"relational": False, "input_noise": 0, "pretraining.task": "context"},
    "split-brain": {"relational": False, "input_noise": 0, "pretraining.task": "split_brain"},
}


def encoders(pixels: np.ndarray) -> Iterator[tuple[str, Callable[[np.ndarray], np.ndarray]]]:
    for name in filter(nre_protocol.wanted, AUTOENCODERS):
        yield name, repjax.fit(pixels, nre_protocol.config("nre_mnist", **AUTOENCODERS[name])).embed
    if nre_protocol.wanted("PCA-50"):
        pca = PCA(50, random_state=0).fit(arrays.rows(pixels))
        yield "PCA-50", lambda images: pca.transform(arrays.rows(images))


def main(_: list[str]) -> None:
    (train, labels), (test, truth) = nre_protocol.split()
    rows, start = [], time.perf_counter()
    for name, encode in encoders(train):
        seconds, found = time.perf_counter() - start, codes.accuracies(encode(train), labels, encode(test), truth)
        rows.append([name, f"{found['accuracy']:.4f}", f"{found['rbf_accuracy']:.4f}", f"{seconds:.0f} s"])
        print(rows[-1], flush=True)
        start = time.perf_counter()
    print(tables.markdown(["codes", "linear SVM", "RBF SVM", "fit"], rows))


if __name__ == "__main__":
    app.run(main)
