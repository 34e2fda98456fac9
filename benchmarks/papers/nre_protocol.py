"""What NRE's tables on MNIST share: the split, and the plain autoencoder that has as many steps."""

from typing import Any

import numpy as np
from absl import flags

from benchmarks.papers import arrays
from repjax import presets
from repjax.methods import nre

DATA = flags.DEFINE_string("data", None, "MNIST, with train and test parts.", required=True)
VALIDATION = flags.DEFINE_bool("validation", False, "Tests on the last 10,000 training images, to choose settings.")
CHANGES = flags.DEFINE_multi_string("set", [], "FIELD=VALUE, for every model.")
ONLY = flags.DEFINE_multi_string("only", None, "The rows to run. By default, all.")

Labelled = tuple[np.ndarray, np.ndarray]


def split() -> tuple[Labelled, Labelled]:
    pixels, labels = arrays.read(DATA.value, "train")
    if VALIDATION.value:
        return (pixels[:-10_000], labels[:-10_000]), (pixels[-10_000:], labels[-10_000:])
    return (pixels, labels), arrays.read(DATA.value, "test")


def config(preset: str, *, relational: bool, **overrides: Any) -> nre.Config:
    """Without the relational phase, pretraining gets its epochs."""
    chosen = presets.resolve(preset, dict(change.split("=") for change in CHANGES.value) | overrides)
    assert isinstance(chosen, nre.Config)
    if not relational:
        chosen.pretraining.epochs += chosen.relational.epochs
        chosen.relational.epochs = 0
    return chosen


def wanted(name: str) -> bool:
    return not ONLY.value or name in ONLY.value
