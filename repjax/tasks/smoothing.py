"""Scores averaged over neighbouring frames."""

from collections.abc import Sequence

import numpy as np

from repjax.data import clips
from repjax.data.items import Item


def within_clips(scores: np.ndarray, items: Sequence[Item], reach: int) -> np.ndarray:
    """Over the scored frames of the same clip that are at most `reach` away. NaN stays NaN."""
    if not reach:
        return scores
    smoothed = scores.copy()
    for span in clips.spans(items):
        scored = span.start + np.flatnonzero(~np.isnan(scores[span]))
        frames, totals = np.array([items[at].frame for at in scored]), np.append(0, scores[scored].cumsum(dtype=float))
        first, last = np.searchsorted(frames, frames - reach), np.searchsorted(frames, frames + reach, side="right")
        smoothed[scored] = (totals[last] - totals[first]) / (last - first)
    return smoothed
