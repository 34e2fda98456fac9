"""The report folder. A new report replaces an earlier one, and nothing else."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from repjax.errors import RepjaxError
from repjax.files import PathLike, write_whole
from repjax.report import maps, table
from repjax.tasks import classify
from repjax.tasks.detect import Detection
from repjax.tasks.evaluation import Evaluation

_log = logging.getLogger(__name__)

_SCORES, _PREDICTIONS, _PAGE = "scores.csv", "predictions.csv", "report.html"
_OUR_OPENINGS = {
    _SCORES: f"{','.join(table.DETECTION_COLUMNS)}\n".encode(),
    _PREDICTIONS: f"{','.join(table.CLASSIFICATION_COLUMNS)}\n".encode(),
    _PAGE: b"<!doctype html><!-- repjax report -->",
}


def free_folder(out: PathLike | None) -> Path | None:
    """The folder, once it is clear that writing there loses nothing."""
    if out is None:
        return None
    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise RepjaxError(f"{folder} is a file; pass a folder as --out")
    maps.check_free(folder)
    for name, opening in _OUR_OPENINGS.items():
        if (folder / name).exists():
            with (folder / name).open("rb") as file:
                if file.read(len(opening)) not in (opening, b""):
                    raise RepjaxError(f"{folder / name} was not written by repjax; move it, or pass another --out")
    return folder


def write_detection(
    folder: Path,
    source_name: str,
    result: Detection,
    evaluation: Evaluation | None = None,
    gallery: Mapping[str, Sequence[np.ndarray]] | None = None,
) -> None:
    from repjax.report import detection  # Matplotlib is slow to import.

    _write(
        folder, _SCORES, table.of_detection(result), detection.render(source_name, result, evaluation, gallery or {})
    )
    maps.write(folder, result)


def write_classification(folder: Path, source_name: str, evaluation: classify.Evaluation) -> None:
    from repjax.report import classification

    page = classification.render(source_name, evaluation)
    _write(folder, _PREDICTIONS, table.of_classification(evaluation.result), page)


def _write(folder: Path, table_name: str, csv: str, page: str) -> None:
    write_whole(folder / table_name, csv)
    write_whole(folder / _PAGE, page)
    _log.info("the report is %s", folder / _PAGE)
