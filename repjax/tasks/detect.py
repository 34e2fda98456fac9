"""Scores, p-values and verdicts for a set of images."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np

from repjax.data import images
from repjax.data.items import Item
from repjax.data.rows import Rows
from repjax.errors import RepjaxError


@dataclasses.dataclass(frozen=True)
class Detection:
    """One entry per image. An unreadable one has an `error`, NaN for its numbers, and no verdict."""

    items: Sequence[Item] = dataclasses.field(repr=False)
    score: np.ndarray  # higher is more anomalous
    p_value: np.ndarray
    grid: Rows | np.ndarray = dataclasses.field(repr=False)  # [N, rows, columns]: the model's own heat maps
    sizes: np.ndarray = dataclasses.field(repr=False)  # [N, 2]: each image's own height and width
    error: np.ndarray
    false_alarm_rate: float | None  # None where the threshold was given
    threshold: float | None  # a higher score is an anomaly
    shortfall: str | None  # why the model can give no verdicts at that rate
    heat_threshold: float | None  # what a good image's heat seldom passes
    logits: np.ndarray | None = dataclasses.field(default=None, repr=False)  # [N, classes], if the model names them
    terms: dict[str, np.ndarray] = dataclasses.field(default_factory=dict, repr=False)  # that make up the score

    @functools.cached_property
    def path(self) -> np.ndarray:
        return np.array([item.path for item in self.items])

    @property
    def is_anomaly(self) -> np.ndarray:
        if self.threshold is None:
            raise RepjaxError(self.shortfall)
        return self.score.astype(float) > self.threshold

    @functools.cached_property
    def verdict(self) -> np.ndarray:
        """`anomaly`, `normal` or empty."""
        if self.shortfall:
            return np.full(len(self.items), "")
        return np.select([self.error != "", self.is_anomaly], ["", "anomaly"], "normal")

    def heatmap_of(self, index: int) -> np.ndarray:
        """With the image's own height and width."""
        return images.resize_plane(self.grid[index], *self._sizes[index])

    def mask_of(self, index: int) -> np.ndarray:
        """Where a flagged image's heat is a third of the way from the threshold to its peak. Others' are empty."""
        if not self.is_anomaly[index]:
            return np.zeros(self._sizes[index], bool)
        heatmap = self.heatmap_of(index)
        # A glaring defect warms the whole map past the threshold.
        peak = heatmap.max()
        return heatmap >= peak - 2 / 3 * max(peak - (self.heat_threshold or 0), 0)

    @functools.cached_property
    def heatmap(self) -> np.ndarray:
        return self._stacked(self.heatmap_of)

    @functools.cached_property
    def mask(self) -> np.ndarray:
        return self._stacked(self.mask_of)

    @functools.cached_property
    def heat_levels(self) -> np.ndarray:
        """`[3, readable images]`: the lowest, the median and the highest heat of each."""
        ordered = (np.sort(self.grid[index], axis=None) for index in np.flatnonzero(self.error == "").tolist())
        return np.fromiter((heat[[0, len(heat) // 2, -1]] for heat in ordered), (float, 3)).T

    @functools.cached_property
    def heat_range(self) -> tuple[float, float]:
        """One colour scale for all images: from the usual pixel to beyond the threshold, so good images stay dark."""
        _, medians, peaks = self.heat_levels
        if not len(peaks):
            return 0.0, 1.0
        usual, threshold = float(np.median(medians)), self.heat_threshold or np.inf
        low = min(usual, threshold / 2)
        # A few extreme images should not leave every other map black.
        high = float(np.quantile(peaks, 0.9))
        return low, max(high, 1.25 * (self.heat_threshold or 0), low + 1e-6)

    @functools.cached_property
    def _sizes(self) -> np.ndarray:
        """An unreadable image takes the size of the first other, so that its map stacks with the rest."""
        readable = self.error == ""
        return np.where(readable[:, None], self.sizes, np.maximum(self.sizes[readable.argmax()], 1))

    def _stacked(self, picture_of: Callable[[int], np.ndarray]) -> np.ndarray:
        """`[N, H, W]`, or an array of N arrays if the sizes differ."""
        pictures = np.fromiter(map(picture_of, range(len(self.items))), object)
        return np.stack(pictures.tolist()) if (self._sizes == self._sizes[0]).all() else pictures
