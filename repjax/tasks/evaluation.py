"""How well a detection agrees with the classes. Anomalies count as positive."""

import dataclasses
from collections.abc import Collection

import numpy as np

from repjax.data import classes
from repjax.data.items import Source
from repjax.errors import RepjaxError, listing
from repjax.tasks.detect import Detection


@dataclasses.dataclass(frozen=True)
class Evaluation:
    result: Detection
    truth: np.ndarray  # [N]: whether the image's class is anomalous
    metrics: dict[str, float | None]  # None where a metric needs verdicts and there are none
    roc: tuple[np.ndarray, np.ndarray]  # false-alarm rate and recall, at each threshold


def ground_truth(source: Source, normal_classes: Collection[str]) -> np.ndarray:
    """Whether each item is anomalous."""
    source.require_labels("evaluating")
    present = {item.label for item in source.items}
    normal = present.intersection(normal_classes) or classes.normal_by_name(present)
    if not normal or normal == present:
        raise RepjaxError(
            f"evaluating takes normal and anomalous images, but {'all' if normal else 'none'} of the classes "
            f"{listing(present)} are normal; add some, or pass --normal or --anomalous"
        )
    return np.array([item.label not in normal for item in source.items])


def evaluate(detection: Detection, truth: np.ndarray) -> Evaluation:
    """Over the images that could be read."""
    from sklearn import metrics  # Slow to import, and scoring does not need it.

    readable = detection.error == ""
    actual, scores = truth[readable], detection.score[readable]
    if actual.all() or not actual.any():
        raise RepjaxError("evaluating takes normal and anomalous images, but none of one kind could be read")
    false_alarms, recall, _ = metrics.roc_curve(actual, scores)
    values: dict[str, float | None] = {
        "auroc": float(metrics.auc(false_alarms, recall)),
        "average_precision": float(metrics.average_precision_score(actual, scores)),
        "f1": None,
        # Where false alarms equal misses. Their difference rises strictly along the curve.
        "eer": float(np.interp(0, false_alarms - (1 - recall), false_alarms)),
        "recall": None,
        "false_alarm_rate": None,
    }
    if not detection.shortfall:
        flagged = detection.is_anomaly[readable]
        values["f1"] = float(metrics.f1_score(actual, flagged))
        values["recall"] = float(flagged[actual].mean())
        values["false_alarm_rate"] = float(flagged[~actual].mean())
    return Evaluation(detection, truth, values, (false_alarms, recall))
