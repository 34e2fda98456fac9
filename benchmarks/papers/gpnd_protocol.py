"""GPND's protocol on MNIST: all 70,000 images in five folds, of which three train, one validates and one tests."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from absl import flags
from sklearn.metrics import f1_score

import repjax
from benchmarks.papers import arrays
from repjax.tasks import thresholds

DATA = flags.DEFINE_string("data", None, "MNIST, with train and test parts.", required=True)
FOLDS = flags.DEFINE_integer("folds", 5, "How many of the five rotations of the folds to run.", 1, 5)
EPOCHS = flags.DEFINE_integer("epochs", 80, "Of each fit.")
BATCH_SIZE = flags.DEFINE_integer("batch_size", 128, "A smaller one gives a short run more steps.")
WIDTH = flags.DEFINE_integer("width", 128, "Of the networks.")
MOST_SCORED = flags.DEFINE_integer("most_scored", None, "Caps the normal images, and the novel ones, of each fold.")


class Split(NamedTuple):
    pixels: np.ndarray
    labels: np.ndarray
    novel: np.ndarray


class Trial(NamedTuple):
    seed: int
    train: Split
    validation: Split
    test: Split

    def fit(self, **overrides: Any) -> repjax.Model:
        overrides |= {"epochs": EPOCHS.value, "width": WIDTH.value, "batch_size": BATCH_SIZE.value}
        pixels, labels, _ = self.train
        return repjax.fit(pixels, "gpnd_mnist", seed=self.seed, overrides=overrides, labels=labels, normal=set(labels))


def trials(choices: Sequence[Sequence[str]]) -> Iterator[Trial]:
    """For each choice of normal classes, each rotation."""
    parts = arrays.read(DATA.value, "train"), arrays.read(DATA.value, "test")
    order = np.random.default_rng(0).permutation(sum(len(labels) for _, labels in parts))
    pixels, labels = (np.concatenate(arrays)[order] for arrays in zip(*parts, strict=True))
    for normal in choices:
        everything = Split(pixels, labels, ~np.isin(labels, normal))
        for rotation in range(FOLDS.value):
            fold = (np.arange(len(labels)) + rotation) % 5
            scored = (
                np.concatenate(
                    [
                        np.flatnonzero((fold == each) & kind)[: MOST_SCORED.value]
                        for kind in (everything.novel, ~everything.novel)
                    ]
                )
                for each in (3, 4)
            )
            chosen = [np.flatnonzero((fold < 3) & ~everything.novel), *scored]
            yield Trial(rotation, *(Split(*(array[indices] for array in everything)) for indices in chosen))


def f1(trial: Trial, validation_scores: np.ndarray, test_scores: np.ndarray, share: float, positive: str) -> float:
    """On the test fold at the validation fold's best threshold, with novelties weighted up to `share` in both."""
    sign, is_novel = (1, True) if positive == "novelties" else (-1, False)
    validation, test = trial.validation, trial.test
    threshold = thresholds.best_f1(sign * validation_scores, validation.novel == is_novel, _weights(validation, share))
    return f1_score(test.novel == is_novel, sign * test_scores > threshold, sample_weight=_weights(test, share))


def _weights(split: Split, share: float) -> np.ndarray:
    return np.where(split.novel, share / split.novel.mean(), (1 - share) / (1 - split.novel.mean()))
