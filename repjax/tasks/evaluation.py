"""How well a detection agrees with the classes. Anomalies count as positive."""

import dataclasses
import logging
from collections.abc import Collection, Sequence

import numpy as np

from repjax.data import classes, images
from repjax.data.items import Source
from repjax.errors import RepjaxError, listing
from repjax.tasks.detect import Detection

_log = logging.getLogger(__name__)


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

    from repjax.tasks import intervals

    readable = detection.error == ""
    actual, scores = truth[readable], detection.score[readable]
    if actual.all() or not actual.any():
        raise RepjaxError("evaluating takes normal and anomalous images, but none of one kind could be read")
    false_alarms, recall, _ = metrics.roc_curve(actual, scores)
    (auroc, eer), flagged = auroc_and_eer(actual, scores), detection.verdict[readable] == "anomaly"
    labels = np.array([item.label for item in detection.items])[readable]

    def with_interval(name: str, value: float, interval: tuple[float, float]) -> dict[str, float]:
        return {name: value, f"{name}_low": interval[0], f"{name}_high": interval[1]}

    def share(name: str, hits: np.ndarray) -> dict[str, float]:
        return with_interval(name, float(hits.mean()), intervals.of_share(int(hits.sum()), len(hits)))

    of_verdicts = {
        "f1": float(metrics.f1_score(actual, flagged)),
        **share("recall", flagged[actual]),
        **share("false_alarm_rate", flagged[~actual]),
        **{f"recall/{label}": float(flagged[labels == label].mean()) for label in np.unique(labels[actual])},
    }
    values: dict[str, float | None] = {
        **with_interval("auroc", auroc, intervals.of_auroc(auroc, int(actual.sum()), int((~actual).sum()))),
        **_pixel_metrics(detection, truth),
        "average_precision": float(metrics.average_precision_score(actual, scores)),
        "eer": eer,
        "f1_flag_everything": float(metrics.f1_score(actual, np.ones_like(actual))),
        **{name: None if detection.shortfall else value for name, value in of_verdicts.items()},
    }
    return Evaluation(detection, truth, values, (false_alarms, recall))


def auroc_and_eer(truth: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    from sklearn import metrics

    false_alarms, recall, _ = metrics.roc_curve(truth, scores)
    # Where false alarms equal misses. Their difference rises strictly along the curve.
    return float(metrics.auc(false_alarms, recall)), float(np.interp(0, false_alarms - (1 - recall), false_alarms))


def of_open_set(detection: Detection, truth: np.ndarray, known: Sequence[str]) -> dict[str, float | None]:
    """How well a detector names the normal classes: alone, and with calling the rest novel."""
    assert detection.logits is not None
    readable, labels = detection.error == "", np.array([item.label for item in detection.items])
    named_right = np.array(known)[detection.logits.argmax(axis=1)] == labels
    nameable = readable & ~truth & np.isin(labels, known)
    if not nameable.any():
        return {}
    right = np.where(truth, detection.verdict == "anomaly", (detection.verdict == "normal") & named_right)
    open_set = None if detection.shortfall else float(right[nameable | readable & truth].mean())
    return {"accuracy": float(named_right[nameable].mean()), "open_set_accuracy": open_set}


def _pixel_metrics(detection: Detection, truth: np.ndarray) -> dict[str, float]:
    from repjax.tasks import pixels

    readable, has_mask = detection.error == "", np.array([item.mask is not None for item in detection.items])
    if not (readable & has_mask).any():
        return {}
    if unmasked := np.count_nonzero(readable & truth & ~has_mask):
        _log.warning("%d anomalous images have no mask, and are left out of the pixel metrics", unmasked)

    def pair(index: int) -> tuple[np.ndarray, np.ndarray]:
        read = detection.items[index].mask
        mask = read() if read and truth[index] else np.zeros(detection.sizes[index], bool)
        return images.resize_plane(detection.grid[index], *mask.shape), mask

    counted, levels = np.flatnonzero(readable & (has_mask | ~truth)), detection.heat_levels
    return pixels.evaluate(map(pair, counted.tolist()), float(levels.min()), float(levels.max()))
