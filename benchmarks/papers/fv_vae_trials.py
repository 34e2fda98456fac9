"""What FV-VAE's tables and curves share: descriptors that are computed once, and fits on them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from absl import flags

from repjax import methods, presets, svm
from repjax.config import Config
from repjax.data import loading
from repjax.data.examples import Examples
from repjax.data.items import Part
from repjax.data.sources import open_source
from repjax.training import loop
from repjax.training.prediction import Predictor
from repjax.training.protocol import DataShape
from repjax.training.state import Sweeper

DATA = flags.DEFINE_string("data", None, "Images or videos in classes, with train and test parts.", required=True)
CONFIG = flags.DEFINE_string("config", "fv_vae_cub", "A preset of FV-VAE with a frozen backbone.")
SET = flags.DEFINE_list("set", [], "Config fields to change, as FIELD=VALUE.")
SEEDS = flags.DEFINE_integer("seeds", 3, "Fits of each encoder that draws random numbers.")

# The training part's vectors, and the test part's.
Vectors = tuple[np.ndarray, np.ndarray]


def config(overrides: dict[str, Any]) -> Config:
    return presets.resolve(CONFIG.value, dict(entry.split("=", 1) for entry in SET.value) | overrides)


@dataclasses.dataclass(frozen=True)
class Trials:
    train: Examples
    test: Examples
    shape: DataShape

    def vectors(self, settings: Config, seed: int) -> Vectors:
        """Fits all but the SVM on the training part, as `repjax fit` does."""
        method = methods.find(settings.method).build(settings, self.shape)
        method, size = dataclasses.replace(method, phases=method.phases[:-1]), settings.prediction_batch_size
        variables = loop.train(loop.Job(method, self.train, settings.batch_size, seed, sweep_batch_size=size))
        train, test = (
            Sweeper(part, size)(lambda fitted, batch: method.outputs["embed"](fitted, batch.inputs), variables)
            for part in (self.train, self.test)
        )
        return train["embedding"], test["embedding"]

    def accuracy(self, vectors: Vectors) -> float:
        machine = svm.fit(vectors[0], self.train.labels, config({}).model_dump()["svm_c"])
        return float(np.mean(svm.logits(machine, vectors[1]).argmax(axis=1) == self.test.labels))


def load() -> Trials:
    both_kinds = config({"global_weight": 0.5})
    network, spec = methods.frozen(both_kinds), both_kinds.input_spec
    assert network, "the backbone must be frozen"
    describe = Predictor(network.describe, network.load(), network.batch_size).each
    parts: tuple[Part, Part] = ("train", "test")
    sources = [open_source(DATA.value, part, spec=spec) for part in parts]
    classes = sorted(sources[0].classes)
    train, test = (loading.load(source.items, classes, spec, describe) for source in sources)
    return Trials(train.examples, test.examples, DataShape(train.image_shape, len(train.examples), len(classes)))


def summary(accuracies: Sequence[float]) -> str:
    spread = f" ({min(accuracies):.3f} to {max(accuracies):.3f})" * (len(accuracies) > 1)
    return f"{np.mean(accuracies):.3f}{spread}"
