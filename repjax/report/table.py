"""Results as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from repjax.tasks.classify import Classification
from repjax.tasks.detect import Detection

DETECTION_COLUMNS = ("path", "score", "p_value", "verdict", "error")
CLASSIFICATION_COLUMNS = ("path", "label", "confidence", "error")


def of_detection(result: Detection) -> str:
    columns = result.score.astype(str), result.p_value.astype(str), result.verdict
    return _csv(DETECTION_COLUMNS, result, columns)


def of_classification(result: Classification) -> str:
    labels = (label if re.fullmatch(r"[+-][\d.]+", label) else _inert(label, "'") for label in result.label)
    return _csv(CLASSIFICATION_COLUMNS, result, (labels, (f"{value:.6g}" for value in result.confidence)))


def _csv(header: Sequence[str], result: Detection | Classification, columns: Sequence[Iterable[str]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    for path, error, *cells in zip(result.path, result.error, *columns, strict=True):
        writer.writerow([_inert(path, "./"), *([""] * len(cells) if error else cells), error])
    return text.getvalue()


def _inert(text: str, prefix: str) -> str:
    """In a form that no spreadsheet takes for a formula."""
    return prefix + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
