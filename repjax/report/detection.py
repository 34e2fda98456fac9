"""A detector's page: the plots, then the worst images."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from repjax.data import images
from repjax.report import pictures, templates
from repjax.tasks.detect import Detection
from repjax.tasks.evaluation import Evaluation

MOST_IMAGES = 200


def render(
    source_name: str, detection: Detection, evaluation: Evaluation | None, gallery: Mapping[str, Sequence[np.ndarray]]
) -> str:
    scored = np.flatnonzero(detection.error == "")
    worst = scored[np.argsort(-detection.score[scored], kind="stable")[:MOST_IMAGES]]
    plots = {}
    if len(scored):
        truth = evaluation.truth[scored] if evaluation else None
        plots["Histogram of scores"] = pictures.histogram(detection.score[scored], truth, detection.threshold)
    if evaluation:
        at_threshold = evaluation.metrics["false_alarm_rate"], evaluation.metrics["recall"]
        plots["ROC curve"] = pictures.roc(*evaluation.roc, at_threshold)
    return templates.render(
        "detection.html",
        detection,
        source_name=source_name,
        scored=len(scored),
        flagged=np.count_nonzero(detection.verdict == "anomaly"),
        metrics=evaluation.metrics if evaluation else {},
        plots=plots,
        gallery={
            title: [pictures.thumbnail(images.from_array(each)) for each in row] for title, row in gallery.items()
        },
        colour_bar=pictures.colour_bar(),
        cards=[_card(detection, index) for index in worst],
    )


def _card(detection: Detection, index: int) -> dict[str, Any]:
    item = detection.items[index]
    pixels, flagged = item.read(), detection.verdict[index] == "anomaly"
    heat = images.resize_plane(detection.grid[index], *pictures.thumbnail_size(pixels.shape))
    return {
        "path": item.path,
        "label": item.label,
        "score": detection.score[index],
        "p_value": detection.p_value[index],
        "verdict": detection.verdict[index],
        "aspect": pixels.shape[1] / pixels.shape[0],
        "image": pictures.thumbnail(pixels, detection.mask_of(index) if flagged else None),
        "heatmap": pictures.heatmap(heat, detection.heat_range),
    }
