"""Which input noise, masking and score weights lift Skip-GANomaly's clean AUROC on CIFAR-10.

    python -m benchmarks.papers.skip_ganomaly_search --data=cifar10.zip --max_steps=300 --width=32

Each figure is the mean over the ten anomalous classes, on validation images taken out of the training part.
"""

from typing import Any

import numpy as np
from absl import app, flags
from sklearn.metrics import roc_auc_score

import repjax
from benchmarks import tables
from benchmarks.papers import cifar10

WIDTH = flags.DEFINE_integer("width", 64, "Channels of the first layer.")

INPUTS: dict[str, dict[str, Any]] = {
    "unchanged": {},
    "noise 0.2": {"corruption.noise": 0.2},
    "noise 1.0": {"corruption.noise": 1.0},
    "mask 2×2": {"corruption.mask_grid": 2},
    "mask 4×4": {"corruption.mask_grid": 4},
    "mask 8×8": {"corruption.mask_grid": 8},
}
SCORES = [("l1", 1.0), ("l1", 0.9), ("l1", 0.5), ("l2", 1.0), ("l2", 0.9), ("l2", 0.5), ("l1", 0.0)]


def aurocs(data: cifar10.Data, anomalous: int, overrides: dict[str, Any]) -> list[float]:
    """One per entry of SCORES."""
    train = data.train.subset(np.flatnonzero(~data.is_validation & (data.train.labels != anomalous)))
    validation = data.train.subset(np.flatnonzero(data.is_validation))
    model = repjax.fit(
        train.take(),
        cifar10.PRESET,
        seed=cifar10.SEED.value,
        overrides={"width": WIDTH.value, **overrides},
        max_steps=cifar10.MAX_STEPS.value,
    )
    terms = cifar10.score_terms(model, validation.take())
    return [roc_auc_score(validation.labels == anomalous, cifar10.weighted(terms, *score)) for score in SCORES]


def main(_: list[str]) -> None:
    data, rows = cifar10.load(), []
    header = ["input", *(f"{error}, λ {weight:g}" if weight else "λ 0" for error, weight in SCORES)]
    for name, overrides in INPUTS.items():
        means = np.mean([aurocs(data, anomalous, overrides) for anomalous in range(len(data.classes))], axis=0)
        rows.append([name, *(f"{mean:.3f}" for mean in means)])
        print(tables.markdown(header, rows), end="\n\n", flush=True)


if __name__ == "__main__":
    app.run(main)
