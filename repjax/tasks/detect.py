"""Scores, p-values and verdicts for a set of images."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from repjax.data.items import Item
from repjax.errors import RepjaxError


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
