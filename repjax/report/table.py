"""Results as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from repjax.tasks.classify import Classification
from repjax.tasks.detect import Detection

DETECTION_COLUMNS = ("path", "score", "p_value", "verdict", "error")
FRAME_COLUMNS = (*DETECTION_COLUMNS, "frame")
CLASSIFICATION_COLUMNS = ("path", "label", "confidence", "error")


def of_detection(result: Detection) -> str:
    columns = result.score.astype(str), result.p_value.astype(str), result.verdict
    rows = _with_errors(result, *columns)
    if not result.items[0].frame:
        return _csv(DETECTION_COLUMNS, rows)
    numbered = ([*row, str(item.frame)] for row, item in zip(rows, result.items, strict=True))
    return _csv(FRAME_COLUMNS, numbered)


def of_classification(result: Classification) -> str:
    labels = (label if re.fullmatch(r"[+-][\d.]+", label) else _inert(label, "'") for label in result.label)
    return _csv(CLASSIFICATION_COLUMNS, _with_errors(result, labels, (f"{value:.6g}" for value in result.confidence)))


def of_strangest(scored: Iterable[tuple[str, float]]) -> str:
    return _csv(("path", "score"), ((path, f"{score:.6g}") for path, score in scored))


def _with_errors(result: Detection | Classification, *columns: Iterable[str]) -> Iterator[Sequence[str]]:
    for path, error, *cells in zip(result.path, result.error, *columns, strict=True):
        yield [path, *([""] * len(cells) if error else cells), error]


def _csv(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(map(_line, [header, *([_inert(path, "./"), *rest] for path, *rest in rows)]))


def _line(cells: Sequence[str]) -> str:
    # Before Python 3.13, a writer quotes a carriage return only if its own lines end in one.
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix("\r\n") + "\n"


def _inert(text: str, prefix: str) -> str:
    """In a form that no spreadsheet takes for a formula."""
    return prefix + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
