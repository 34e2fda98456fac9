"""Scores, p-values and verdicts for a set of images."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from repjax.data import images
from repjax.data.items import Item
from repjax.data.reading import Reading
from repjax.errors import RepjaxError
from repjax.training.prediction import Predictor


@dataclasses.dataclass(frozen=True)
class Detection:
    """One entry per image. An unreadable one has an `error`, NaN for its numbers, and no verdict."""

    items: Sequence[Item] = dataclasses.field(repr=False)
    score: np.ndarray  # higher is more anomalous
    p_value: np.ndarray
    heatmap: np.ndarray = dataclasses.field(repr=False)  # [N, size, size], over the whole image
    error: np.ndarray
    false_alarm_rate: float
    threshold: float | None  # a higher score is an anomaly
    shortfall: str | None  # why the model can give no verdicts at that rate

    @functools.cached_property
    def path(self) -> np.ndarray:
        return np.array([item.path for item in self.items])

    @property
    def is_anomaly(self) -> np.ndarray:
        if self.shortfall:
            raise RepjaxError(self.shortfall)
        return self.p_value <= self.false_alarm_rate

    @functools.cached_property
    def verdict(self) -> np.ndarray:
        """`anomaly`, `normal` or empty."""
        if self.shortfall:
            return np.full(len(self.items), "")
        return np.select([self.error != "", self.is_anomaly], ["", "anomaly"], "normal")


def measure(
    predictor: Predictor, readings: Iterable[Reading], shape: tuple[int, int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The score, heat map and error message of each reading."""
    errors: list[str] = []

    def readable() -> Iterator[np.ndarray]:
        for reading in readings:
            errors.append(reading if isinstance(reading, str) else "")
            if not isinstance(reading, str):
                yield images.with_channels(reading, shape[2])

    def batches(stream: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        while batch := list(itertools.islice(stream, predictor.batch_size)):
            yield images.to_unit_range(np.stack(batch))

    outputs = predictor(batches(readable()))
    error = np.array(errors)
    score, heatmap = (np.full((len(error), *each), np.nan, np.float32) for each in ((), shape[:2]))
    if outputs:
        if not np.isfinite(outputs["score"]).all():
            raise RepjaxError("the model gives scores that are not finite; fit it again with a lower learning rate")
        score[error == ""], heatmap[error == ""] = outputs["score"], outputs["heatmap"]
    return score, heatmap, error
