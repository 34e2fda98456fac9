"""What the Skip-GANomaly table and its search for settings share: the data, the splits and the raw score terms."""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np
from absl import flags

import repjax
from repjax import losses
from repjax.config import InputSpec
from repjax.data import examples, images, loading
from repjax.data.sources import open_source
from repjax.methods.skip_ganomaly import Config, scoring
from repjax.training.prediction import Predictor
from repjax.training.protocol import Arrays, Variables

PRESET = "skip_ganomaly_cifar10"
VALIDATION_PER_CLASS = 200

DATA = flags.DEFINE_string("data", None, "CIFAR-10, with train and test parts.", required=True)
MAX_STEPS = flags.DEFINE_integer("max_steps", None, "Caps each fit. Without it, all 25 epochs run.")
SEED = flags.DEFINE_integer("seed", 0, "The seed of every fit.")


@dataclasses.dataclass(frozen=True)
class Data:
    classes: Sequence[str]
    train: examples.Examples
    test: examples.Examples
    is_validation: np.ndarray  # marks the first images of each training class, on which settings are chosen


def load() -> Data:
    train_source, test_source = open_source(DATA.value, "train"), open_source(DATA.value, "test")
    classes = sorted(train_source.classes)
    train, test = (
        loading.load(source.items, classes, InputSpec(32, 3)).examples for source in (train_source, test_source)
    )
    is_validation = np.zeros(len(train), bool)
    for label in range(len(classes)):
        is_validation[np.flatnonzero(train.labels == label)[:VALIDATION_PER_CLASS]] = True
    return Data(classes, train, test, is_validation)


def score_terms(model: repjax.Model, pixels: np.ndarray, *, batch_statistics: bool = False) -> dict[str, np.ndarray]:
    """Both forms of R, and L, for each image, in batches of the given order."""
    config = model.config
    assert isinstance(config, Config)

    def terms(variables: Variables, batch: jax.Array) -> Arrays:
        difference, latent = scoring.residuals(config, variables, batch, batch_statistics=batch_statistics)
        zeros = 0 * difference
        return {
            "l1": losses.context_loss(difference, zeros),
            "l2": losses.squared_error(difference, zeros),
            "L": latent,
        }

    predictor = Predictor(terms, model.variables, config.batch_size)
    size = predictor.batch_size
    return predictor(images.to_unit_range(pixels[start : start + size]) for start in range(0, len(pixels), size))


def weighted(terms: dict[str, np.ndarray], error: str, reconstruction_weight: float) -> np.ndarray:
    return reconstruction_weight * terms[error] + (1 - reconstruction_weight) * terms["L"]
