"""Where scores turn into verdicts: at a false-alarm rate, or where F1 is highest on labelled data."""

import logging
import math
from typing import NamedTuple

import numpy as np

from repjax.config import Calibration
from repjax.errors import RepjaxError
from repjax.tasks import conformal

_log = logging.getLogger(__name__)


class Rule(NamedTuple):
    false_alarm_rate: float | None  # None where the threshold was given
    threshold: float | None  # a higher score is an anomaly
    shortfall: str | None  # why there is no threshold at that rate


def rule(
    calibration_scores: np.ndarray,
    hold_back: Calibration | None,
    rate: float | None = None,
    threshold: float | None = None,
    *,
    required: bool = False,
) -> Rule:
    """Too few scores are an error only if verdicts are `required`, or the rate was asked for."""
    if threshold is not None:
        if rate is not None:
            raise RepjaxError("pass --false_alarm_rate or --threshold, not both")
        if not math.isfinite(threshold):
            raise RepjaxError(f"--threshold must be a finite score, not {threshold}")
        return Rule(None, threshold, None)
    chosen = conformal.DEFAULT_RATE if rate is None else rate
    if shortfall := conformal.shortfall(chosen, len(calibration_scores), hold_back):
        if required or rate is not None:
            raise RepjaxError(shortfall)
        _log.warning("no verdicts: %s", shortfall)
    return Rule(chosen, conformal.threshold(calibration_scores, chosen), shortfall)


def best_f1(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The threshold above which calling a score positive gives the highest F1. It lies midway between two scores."""
    from sklearn import metrics  # Slow to import, and scoring does not need it.

    precision, recall, lowest_called = metrics.precision_recall_curve(positive, scores, sample_weight=weights)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-300))[:-1]
    edge = lowest_called[len(f1) - 1 - f1[::-1].argmax()]
    below = scores[scores < edge]
    return (float(edge) + float(below.max())) / 2 if len(below) else float(np.nextafter(edge, -np.inf))


def compare(scores: np.ndarray, anomalous: np.ndarray, conformal_threshold: float | None) -> dict[str, float | None]:
    """The best F1's threshold and the conformal one, with what each achieves on these scores."""
    from sklearn import metrics

    def results(threshold: float | None) -> dict[str, float | None]:
        flagged = scores.astype(float) > (threshold or 0)
        values = {
            "threshold": threshold,
            "f1": float(metrics.f1_score(anomalous, flagged)),
            "recall": float(flagged[anomalous].mean()),
            "false_alarm_rate": float(flagged[~anomalous].mean()),
        }
        return dict.fromkeys(values) if threshold is None else values

    conformal_results = {f"conformal_{name}": value for name, value in results(conformal_threshold).items()}
    return results(best_f1(scores, anomalous)) | conformal_results
