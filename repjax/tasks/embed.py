"""Writes embeddings to a .npz file one at a time, so that their number does not matter to memory."""

import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from repjax.data.items import Item
from repjax.errors import RepjaxError
from repjax.files import replacing
from repjax.tasks.pipeline import Row

_OUR_COMMENT = b"repjax embeddings"


def check_free(path: Path) -> None:
    """New embeddings replace earlier ones, and nothing else."""
    if path.suffix != ".npz" or path.is_dir():
        raise RepjaxError(f"{path} is not the name of a .npz file; pass one as --out")
    if path.exists() and path.stat().st_size and not _is_ours(path):
        raise RepjaxError(f"{path} was not written by repjax; move it, or pass another --out")


def _is_ours(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _OUR_COMMENT
    except zipfile.BadZipFile:
        return False


def save(path: Path, items: Sequence[Item], rows: Iterable[Row]) -> np.ndarray:
    """Gives each item's error."""
    errors: list[str] = []
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.comment = _OUR_COMMENT
        with archive.open("embedding.npy", "w", force_zip64=True) as file:
            for outputs, error in rows:
                row = outputs["embedding"]
                if not errors:
                    header = {"descr": row.dtype.str, "fortran_order": False, "shape": (len(items), len(row))}
                    np.lib.format.write_array_header_1_0(file, header)
                file.write(row.tobytes())
                errors.append(error)
        for name, texts in {"path": [item.path for item in items], "error": errors}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, texts)
    return np.array(errors)
