"""P-values from the scores of good images that training never saw (split conformal prediction).

If a new good image is exchangeable with the held-back ones, P(p ≤ α) ≤ α.
"""

import bisect
import math
from typing import Any

import numpy as np

from repjax.config import Calibration
from repjax.errors import RepjaxError

DEFAULT_RATE = 0.05


def p_values(calibration_scores: Any, scores: Any) -> Any:
    """(1 + the number of calibration scores that are at least as high) / (1 + their count), in NumPy or JAX."""
    xp, count = calibration_scores.__array_namespace__(), len(calibration_scores)
    at_least_as_high = count - xp.searchsorted(xp.sort(calibration_scores), scores, side="left")
    return xp.where(xp.isnan(scores), xp.nan, (1 + at_least_as_high) / (1 + count))


def threshold(calibration_scores: np.ndarray, rate: float) -> float | None:
    """The score above which the p-value is at most `rate`, if there is one."""
    ordered = np.sort(calibration_scores)
    low_enough = p_values(ordered, np.nextafter(ordered, np.inf)) <= rate
    return float(ordered[low_enough][0]) if low_enough.any() else None


def scores_needed(rate: float) -> int:
    """The fewest held-back scores with which a p-value can get as low as `rate`."""
    if not 1e-12 < rate < 1:
        raise RepjaxError(f"the false-alarm rate must lie between 0 and 1, not {rate:g}; 5% is 0.05")
    return bisect.bisect_left(range(2**40), True, key=lambda count: 1 / (1 + count) <= rate)


def held_back_count(images: int, calibration: Calibration) -> int:
    """The configured share, raised to what the default rate takes where that leaves half for training."""
    for_default_rate = min(scores_needed(DEFAULT_RATE), images // 2)
    return min(max(int(calibration.fraction * images), for_default_rate), calibration.max_images)


def lowest_rate(scores: int) -> float:
    return math.ceil(10_000 / (1 + scores)) / 10_000


def shortfall(rate: float, scores: int, hold_back: Calibration | None) -> str | None:
    """Why so many scores cannot give verdicts at `rate`, and what would."""
    images = needed = scores_needed(rate)
    if scores >= needed:
        return None
    lift_cap = ""
    if hold_back:
        uncapped = hold_back.model_copy(update={"max_images": needed})
        images = bisect.bisect_left(range(2**60), needed, key=lambda images: held_back_count(images, uncapped))
        lift_cap = f" with --config.calibration.max_images={needed}" * (needed > hold_back.max_images)
    return (
        f"a false-alarm rate of {rate:g} takes {needed} scores of good images and this model has {scores}; "
        f"fit on at least {images} good images{lift_cap}, or pass --false_alarm_rate={lowest_rate(scores):g} or more"
    )
