"""A classifier's page: the confusion matrix, then the worst mistakes."""

from typing import Any

import numpy as np

from repjax.report import pictures, templates
from repjax.tasks.classify import Evaluation

MOST_CLASSES = 30
MOST_MISTAKES = 100


def render(source_name: str, evaluation: Evaluation) -> str:
    result, confusion = evaluation.result, evaluation.confusion
    wrong = np.flatnonzero((result.error == "") & (result.logits.argmax(axis=1) != evaluation.truth))
    worst = wrong[np.argsort(-result.confidence[wrong], kind="stable")[:MOST_MISTAKES]]
    involvement = confusion.sum(axis=0) + confusion.sum(axis=1) - 2 * confusion.diagonal()
    shown = np.sort(np.argsort(-involvement, kind="stable")[:MOST_CLASSES])
    return templates.render(
        "classification.html",
        result,
        source_name=source_name,
        metrics=evaluation.metrics,
        confusion=confusion,
        shown=shown.tolist(),
        wrong=len(wrong),
        cards=[_card(evaluation, index) for index in worst],
    )


def _card(evaluation: Evaluation, index: int) -> dict[str, Any]:
    result = evaluation.result
    item = result.items[index]
    pixels = item.read()
    return {
        "path": item.path,
        "truth": item.label,
        "truth_probability": result.probabilities[index, evaluation.truth[index]],
        "label": result.label[index],
        "confidence": result.confidence[index],
        "image": pictures.thumbnail(pixels if pixels.ndim == 3 else pixels[0, pixels.shape[1] // 2]),
    }
