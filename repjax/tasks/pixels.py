"""How well heat maps agree with true masks. Only histograms are kept, so the images may be many and large."""

from collections.abc import Iterable

import numpy as np
import scipy.ndimage
from sklearn import metrics

_BINS = 2**14
# As in MVTec AD's paper (Bergmann and others, 2021).
_PRO_FALSE_ALARMS = 0.3


def evaluate(pairs: Iterable[tuple[np.ndarray, np.ndarray]], lowest: float, highest: float) -> dict[str, float]:
    """`pairs` are a heat map and a mask of one shape. Without both kinds of pixel, there are no metrics."""
    good, bad, overlap = np.zeros((3, _BINS))
    for heatmap, mask in pairs:
        bins = ((heatmap - lowest) * (_BINS / (highest - lowest or 1))).astype(np.int32).clip(0, _BINS - 1)
        good += np.bincount(bins[~mask], minlength=_BINS)
        if mask.any():
            regions = scipy.ndimage.label(mask, np.ones((3, 3)))[0][mask]
            bad += np.bincount(bins[mask], minlength=_BINS)
            overlap += np.bincount(bins[mask], 1 / np.bincount(regions)[regions], _BINS)
    if not (good.any() and bad.any()):
        return {}
    truth, heat = np.divmod(np.arange(2 * _BINS), _BINS)
    false_alarms, covered, _ = metrics.roc_curve(truth, heat, sample_weight=np.append(good, overlap))
    within = false_alarms < _PRO_FALSE_ALARMS
    at_limit = np.interp(_PRO_FALSE_ALARMS, false_alarms, covered)
    area = metrics.auc(np.append(false_alarms[within], _PRO_FALSE_ALARMS), np.append(covered[within], at_limit))
    auroc = metrics.roc_auc_score(truth, heat, sample_weight=np.append(good, bad))
    return {"pixel_auroc": float(auroc), "aupro": float(area / _PRO_FALSE_ALARMS)}
