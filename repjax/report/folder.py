"""The report folder. A new report replaces an earlier one, and nothing else."""

import logging
from pathlib import Path

from repjax.errors import RepjaxError
from repjax.files import write_whole
from repjax.report import table
from repjax.tasks.detect import Detection
from repjax.tasks.evaluation import Evaluation

_log = logging.getLogger(__name__)

_TABLE, _PAGE = "scores.csv", "report.html"
_OUR_OPENINGS = {_TABLE: f"{','.join(table.COLUMNS)}\n".encode(), _PAGE: b"<!doctype html><!-- repjax report -->"}


def check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise RepjaxError(f"{folder} is a file; pass a folder as --out")
    for name, opening in _OUR_OPENINGS.items():
        if (folder / name).exists():
            with (folder / name).open("rb") as file:
                if file.read(len(opening)) not in (opening, b""):
                    raise RepjaxError(f"{folder / name} was not written by repjax; move it, or pass another --out")


def write(folder: Path, source_name: str, detection: Detection, evaluation: Evaluation | None = None) -> None:
    from repjax.report import page  # Matplotlib is slow to import.

    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / _TABLE, table.as_csv(detection))
    write_whole(folder / _PAGE, page.render(source_name, detection, evaluation))
    _log.info("the report is %s", folder / _PAGE)
