"""The settings of `detect_small`, compared on training parts alone.

python -m benchmarks.papers.detect_small_search --mnist=mnist.npz --cifar10=cifar10_jpeg.zip
"""

from typing import Any

import numpy as np
from absl import app, flags
from sklearn.metrics import roc_auc_score

import repjax
from benchmarks import tables
from benchmarks.papers import arrays

MNIST = flags.DEFINE_string("mnist", None, "MNIST.", required=True)
CIFAR10 = flags.DEFINE_string("cifar10", None, "CIFAR-10.", required=True)
ONLY = flags.DEFINE_multi_string("only", None, "The settings to run. By default, all.")
VALIDATION = 2000

_PIXELS = {"space": "pixels", "width": 16, "input_noise": 0.3, "epochs": 10}
_MASKED = {"width": 16, "batch_size": 32, "epochs": 5, "min_steps": 600, "corruption.mask_grid": 8}
SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "the preset": ("detect_small", {}),
    "no noise": ("detect_small", {"input_noise": 0}),
    "shrinkage 1": ("detect_small", {"edges.shrinkage": 1}),
    "no whitening": ("detect_small", {"edges.shrinkage": 1e4}),
    "no colour": ("detect_small", {"edges.colour_weight": 0}),
    "GPND on pixels": ("detect_small", _PIXELS),
    "Skip-GANomaly, masked": ("skip_ganomaly_cifar10", _MASKED),
}


def main(_: list[str]) -> None:
    mnist, cifar10 = (arrays.read(flag.value, "train") for flag in (MNIST, CIFAR10))
    trials = {
        "MNIST, 3,000 images": (mnist, ("2", "8"), 3000),
        "MNIST, 100": (mnist, ("3", "7"), 100),
        "CIFAR-10, 3,000": (cifar10, ("automobile", "bird"), 3000),
    }
    results: dict[str, list[str]] = {name: [] for name in [*(ONLY.value or SETTINGS), "5th neighbour, pixels"]}
    for (pixels, labels), classes, count in trials.values():
        unseen, rest = np.split(np.random.default_rng(0).permutation(len(labels)), [VALIDATION])
        for name, cells in results.items():
            areas = []
            for label in classes:
                normal = pixels[rest[labels[rest] == label][:count]]
                if name in SETTINGS:
                    preset, overrides = SETTINGS[name]
                    scores = repjax.fit(normal, preset, overrides=overrides).score(pixels[unseen]).score
                else:
                    scores = arrays.fifth_neighbour(arrays.rows(normal), arrays.rows(pixels[unseen]))
                areas.append(roc_auc_score(labels[unseen] != label, scores))
            cells.append(f"{np.mean(areas):.3f}")
            print(name, cells, flush=True)
    print(tables.markdown(["AUROC", *trials], ([name, *cells] for name, cells in results.items())))


if __name__ == "__main__":
    app.run(main)
