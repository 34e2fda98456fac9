"""The folder with each flagged image's heat map and mask, at the image's own size."""

import re
from pathlib import Path

import numpy as np
from PIL import Image

from repjax.data.trees import OUTPUT_MARKER
from repjax.errors import RepjaxError
from repjax.files import filling, write_whole
from repjax.tasks.detect import Detection

FOLDER = "defects"
_OUR_NAMES = re.compile(r"\d+-.*\.(mask\.png|heat\.jpg)")


def check_free(report: Path) -> None:
    if (report / FOLDER).exists() and not (report / FOLDER / OUTPUT_MARKER).is_file():
        raise RepjaxError(f"{report / FOLDER} was not written by repjax; move it, or pass another --out")


def write(report: Path, detection: Detection) -> None:
    from repjax.report import pictures  # Matplotlib is slow to import.

    folder, flagged = report / FOLDER, np.flatnonzero(detection.verdict == "anomaly")
    earlier = [path for path in folder.glob("*") if _OUR_NAMES.fullmatch(path.name)]
    if not earlier and not len(flagged):
        return
    write_whole(folder / OUTPUT_MARKER, "")
    with filling(folder) as partial:
        for index in flagged.tolist():
            stem = re.sub(r"[^\w.-]", "_", Path(detection.items[index].path).stem)[:50]
            name, heat = f"{index:05}-{stem}", pictures.coloured(detection.heatmap_of(index), detection.heat_range)
            Image.fromarray(heat).save(partial / f"{name}.heat.jpg", quality=90)
            Image.fromarray(detection.mask_of(index)).save(partial / f"{name}.mask.png")
        for path in earlier:
            path.unlink()
