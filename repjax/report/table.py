"""A detection as CSV."""

import csv
import io

from repjax.tasks.detect import Detection

COLUMNS = ("path", "score", "p_value", "verdict", "error")


def as_csv(detection: Detection) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for path, score, p_value, verdict, error in zip(*(getattr(detection, name) for name in COLUMNS), strict=True):
        writer.writerow([_inert(path), *(("", "") if error else (str(score), str(p_value))), verdict, error])
    return text.getvalue()


def _inert(path: str) -> str:
    """The same path, in a form that no spreadsheet takes for a formula."""
    return f"./{path}" if path.lstrip().startswith(("=", "+", "-", "@")) else path
