"""The median of neighbouring frames' scores. A mean would spread one glitch over them all."""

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
        frames, own = np.array([items[at].frame for at in scored]), scores[scored]
        first, last = np.searchsorted(frames, frames - reach), np.searchsorted(frames, frames + reach, side="right")
        smoothed[scored] = [np.median(own[start:stop]) for start, stop in zip(first, last, strict=True)]
    return smoothed
