"""A detector's page: the plots, then the worst images."""

from typing import Any

import numpy as np

from repjax.data import clips, images
from repjax.report import pictures, templates
from repjax.tasks.detect import Detection
from repjax.tasks.evaluation import Evaluation

MOST_IMAGES = 200
MOST_CLIPS = 50
# Neighbouring frames look alike, so a clip shows its worst of every so many.
_FRAMES_PER_CARD = 10


def render(source_name: str, detection: Detection, evaluation: Evaluation | None, gallery: templates.Gallery) -> str:
    scored = np.flatnonzero(detection.error == "")
    worst = _worst(detection, scored)
    # In the order of the data, which a video is quickest to read in.
    cards = {index: _card(detection, index) for index in sorted(worst)}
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
        gallery=gallery,
        timelines=_timelines(detection, evaluation),
        colour_bar=pictures.colour_bar(),
        cards=[cards[index] for index in worst],
    )


def _worst(detection: Detection, scored: np.ndarray) -> list[int]:
    shown: dict[object, int] = {}
    for index in scored[np.argsort(-detection.score[scored], kind="stable")].tolist():
        item = detection.items[index]
        shown.setdefault((item.clip, (item.frame - 1) // _FRAMES_PER_CARD) if item.frame else index, index)
    return list(shown.values())[:MOST_IMAGES]


def _timelines(detection: Detection, evaluation: Evaluation | None) -> dict[str, str]:
    """Of the clips with the highest scores, on one scale."""
    scores = detection.score
    spans = [
        span for span in clips.spans(detection.items) if detection.items[0].frame and np.isfinite(scores[span]).any()
    ]
    worst = sorted(spans, key=lambda span: -np.nanmax(scores[span]))[:MOST_CLIPS]
    return {
        detection.items[span.start].clip: pictures.timeline(
            scores[span], evaluation.truth[span] if evaluation else None, detection.threshold, scores
        )
        for span in sorted(worst, key=lambda span: span.start)
    }


def _card(detection: Detection, index: int) -> dict[str, Any]:
    item = detection.items[index]
    pixels, flagged = item.read(), detection.verdict[index] == "anomaly"
    heat = images.resize_plane(detection.grid[index], *pictures.thumbnail_size(pixels.shape))
    return {
        "path": item.name,
        "label": item.label,
        "score": detection.score[index],
        "p_value": detection.p_value[index],
        "verdict": detection.verdict[index],
        "aspect": pixels.shape[1] / pixels.shape[0],
        "image": pictures.thumbnail(pixels, detection.mask_of(index) if flagged else None),
        "heatmap": pictures.heatmap(heat, detection.heat_range),
    }
