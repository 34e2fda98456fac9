"""Skip-GANomaly on CIFAR-10, with each class in turn as the anomaly.

    python -m benchmarks.papers.skip_ganomaly_cifar10 --data=cifar10.zip [--max_steps=350]

The clean rows use the last weights, with batch norm in inference mode. The leaky row is a diagnostic of
the authors' protocol, not a result: test batches sorted by label, batch norm in training mode, and the
best epoch on the test set.
"""

import itertools
import math
import tempfile

import jax
import jax.numpy as jnp
import numpy as np
from absl import app, flags
from sklearn.metrics import roc_auc_score

import repjax
from benchmarks import tables
from benchmarks.papers import cifar10
from repjax import presets
from repjax.data import images
from repjax.methods.skip_ganomaly import Config

CLASSES = flags.DEFINE_list("classes", None, "The anomalous classes to run. All by default.")

# The winner of skip_ganomaly_search.
BEST_SETTING = {"corruption.mask_grid": 8}
NEIGHBOUR = 5


def neighbour_distances(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The squared distance in pixels from each test image to its fifth nearest training image."""

    @jax.jit
    def distances(bank: jax.Array, queries: jax.Array) -> jax.Array:
        nearest, _ = jax.lax.top_k(2 * queries @ bank.T - jnp.square(bank).sum(axis=1), NEIGHBOUR)
        return jnp.square(queries).sum(axis=1) - nearest.min(axis=1)

    bank, queries = (jnp.asarray(images.to_unit_range(each).reshape(len(each), -1)) for each in (train, test))
    return np.concatenate([distances(bank, queries[start : start + 1000]) for start in range(0, len(test), 1000)])


def paper_aurocs(train: np.ndarray, test: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The clean and the leaky figure, from one run that is lengthened an epoch at a time."""
    config = presets.resolve(cifar10.PRESET)
    assert isinstance(config, Config)
    epoch, leaky = math.ceil(len(train) / config.batch_size), []
    last = min(cifar10.MAX_STEPS.value or epoch * config.epochs, epoch * config.epochs)
    with tempfile.TemporaryDirectory() as run:
        for steps in itertools.chain(range(epoch, last, epoch), [last]):
            model = repjax.fit(train, config, run, cifar10.SEED.value, max_steps=steps)
            terms = cifar10.score_terms(model, test, batch_statistics=True)
            leaky.append(roc_auc_score(truth, cifar10.weighted(terms, "l2", config.score.reconstruction_weight)))
    return roc_auc_score(truth, model.score(test).score), max(leaky)


def column(data: cifar10.Data, anomalous: int) -> dict[str, float]:
    is_anomalous = data.train.labels == anomalous
    train, left_out = (data.train.take(np.flatnonzero(chosen)) for chosen in (~is_anomalous, is_anomalous))
    parts = [data.test.labels != anomalous, data.test.labels == anomalous]
    test = np.concatenate([*(data.test.take(np.flatnonzero(part)) for part in parts), left_out])
    truth = np.arange(len(test)) >= parts[0].sum()
    # The search saw some of the anomalous images, so they do not count for its winner.
    unseen = np.concatenate([np.ones(len(data.test), bool), ~data.is_validation[is_anomalous]])

    clean, leaky = paper_aurocs(train, test, truth)
    best = repjax.fit(
        train, cifar10.PRESET, seed=cifar10.SEED.value, overrides=BEST_SETTING, max_steps=cifar10.MAX_STEPS.value
    )
    return {
        "pixel kNN": roc_auc_score(truth, neighbour_distances(train, test)),
        "paper preset": clean,
        "best setting": roc_auc_score(truth[unseen], best.score(test[unseen]).score),
        "leaky diagnostic": leaky,
    }


def main(_: list[str]) -> None:
    data, columns = cifar10.load(), {}
    for name in CLASSES.value or data.classes:
        columns[name] = column(data, data.classes.index(name))
        rows = {row: [each[row] for each in columns.values()] for row in columns[name]}
        cells = ([row, *(f"{value:.3f}" for value in [*values, np.mean(values)])] for row, values in rows.items())
        print(tables.markdown(["anomaly", *columns, "mean"], cells), end="\n\n", flush=True)


if __name__ == "__main__":
    app.run(main)
