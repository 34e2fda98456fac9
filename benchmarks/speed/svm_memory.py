"""The time and peak memory of the SVM on many long vectors, stored as `fit` stores them.

python -m benchmarks.speed.svm_memory [--vectors=10000] [--dimension=131072] [--classes=100]
"""

import resource
import time

import numpy as np
from absl import app, flags

from repjax import svm
from repjax.data.rows import Rows

VECTORS = flags.DEFINE_integer("vectors", 10_000, "How many.")
DIMENSION = flags.DEFINE_integer("dimension", 131_072, "The length of each.")
CLASSES = flags.DEFINE_integer("classes", 100, "Each is noise around a centre of its own.")


def main(_: list[str]) -> None:
    random, labels, vectors = np.random.default_rng(0), np.arange(VECTORS.value) % CLASSES.value, Rows()
    centres = 0.1 * random.standard_normal((CLASSES.value, DIMENSION.value), "f")

    def draw(label: int) -> np.ndarray:
        vector = centres[label] + random.standard_normal(DIMENSION.value, "f")
        return vector / np.linalg.norm(vector)

    for label in labels.tolist():
        vectors.append(draw(label))
    start = time.perf_counter()
    machine = svm.fit(vectors, labels, c=100)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    accuracy = np.mean([svm.logits(machine, draw(label)).argmax() == label for label in range(CLASSES.value)])
    print(f"{seconds:.0f} s, {peak:.1f} GB at the peak, accuracy {accuracy:.2f} on new vectors")


if __name__ == "__main__":
    app.run(main)
