"""Images replaced by their reconstructions, as an array or as a folder of PNG files."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from repjax.data import images
from repjax.data.items import Item, Source
from repjax.data.trees import OUTPUT_MARKER
from repjax.errors import RepjaxError
from repjax.files import filling, is_leftover
from repjax.tasks.runner import Runner


def restored(runner: Runner, source: Source) -> Iterator[tuple[np.ndarray, str]]:
    """Each image as HWC floats at its own size, and its error."""
    for outputs, error in runner.rows("purify", source):
        yield (outputs["image"] if error else images.resize_floats(outputs["image"], *outputs["size"])), error


def as_array(runner: Runner, source: Source, data: Any) -> np.ndarray:
    """An array of arrays if their sizes differ."""
    pictures, errors = zip(*restored(runner, source), strict=True)
    shapes = {picture.shape for picture, error in zip(pictures, errors, strict=True) if not error}
    if len(shapes) > 1:
        return np.fromiter(pictures, object)
    blank = np.full(next(iter(shapes), pictures[0].shape), np.nan, np.float32)
    stacked = np.stack([blank if error else picture for picture, error in zip(pictures, errors, strict=True)])
    return stacked.reshape(data.shape) if getattr(data, "size", None) == stacked.size else stacked


def check_free(folder: Path) -> None:
    """Files that were purified earlier may be someone's input by now, so nothing is replaced."""
    if folder.exists() and (not folder.is_dir() or not all(map(is_leftover, folder.iterdir()))):
        raise RepjaxError(f"{folder} exists and is not an empty folder; pass a new one as --out")


def save(folder: Path, items: Sequence[Item], rows: Iterable[tuple[np.ndarray, str]]) -> np.ndarray:
    """Gives each item's error."""
    errors = []
    with filling(folder) as partial:
        (partial / OUTPUT_MARKER).touch()
        for name, (picture, error) in zip(_names(items), rows, strict=True):
            errors.append(error)
            if not error:
                pixels = np.rint(255 * picture).astype(np.uint8)
                (partial / name).parent.mkdir(exist_ok=True)
                Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(partial / name)
    return np.array(errors)


def _names(items: Sequence[Item]) -> Iterator[Path]:
    """CLASS/NAME.png, so that the folder is a source like the input. Names come from zips and arrays, unchecked."""
    taken = set()
    for item in items:
        label, stem = (re.sub(r"[/\\:\0]|^\.", "_", part) for part in (item.label, PurePosixPath(item.path).stem))
        names = (Path(label, f"{stem}{f'-{copy}' * (copy > 1)}.png") for copy in itertools.count(1))
        name = next(name for name in names if str(name).lower() not in taken)
        taken.add(str(name).lower())
        yield name
