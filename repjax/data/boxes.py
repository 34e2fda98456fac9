"""Bounding boxes, from CUB's own file or a boxes.csv."""

import csv
import math
import posixpath
from collections.abc import Iterable

import numpy as np

from repjax.data import layouts
from repjax.data.items import Tree
from repjax.errors import RepjaxError, listing

Box = tuple[float, float, float, float]  # left, top, width and height, in pixels

FILE = "boxes.csv"
_COLUMNS = ("x", "y", "width", "height")


def read(tree: Tree) -> dict[str, Box]:
    """By member."""
    expected = f"{FILE} in UTF-8 with the comma-separated columns path,{','.join(_COLUMNS)}"
    try:
        if cub := layouts.cub_table(tree, "bounding_boxes.txt"):
            return {member: _box(line.split()) for member, line in cub.items()}
        if (table := tree.find(FILE)) is None:
            raise RepjaxError(f"the model crops to boxes, but {tree.root} has none; add a {expected}")
        boxes = {}
        rows = csv.DictReader(tree.lines(table), restval="", skipinitialspace=True)
        rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
        if missing := {"path", *_COLUMNS}.difference(rows.fieldnames):
            raise ValueError(f"the first line lacks {listing(missing)}")
        for row in (row for row in rows if any(row.values())):
            member = posixpath.normpath(posixpath.join(posixpath.dirname(table), row["path"].replace("\\", "/")))
            if member in boxes:
                raise RepjaxError(f"{FILE} has two boxes for {row['path']}; keep one")
            boxes[member] = _box(row[column] for column in _COLUMNS)
    except RepjaxError:
        raise
    except (KeyError, ValueError, csv.Error) as error:
        raise RepjaxError(f"the boxes of {tree.root} cannot be read ({error}); give a {expected}") from error
    return boxes


def _box(numbers: Iterable[str]) -> Box:
    left, top, width, height = map(float, numbers)
    if not math.isfinite(left + top + width + height):
        raise ValueError("a number is not finite")
    return left, top, width, height


def crop(pixels: np.ndarray, box: Box | None) -> np.ndarray:
    """A box may overhang the image, as some of CUB's do."""
    if box is None:
        raise RepjaxError(f"it has no row in {FILE}")
    left, top, width, height = box
    rows, columns = (
        slice(max(math.floor(start), 0), max(math.ceil(start + length), 0))
        for start, length in ((top, height), (left, width))
    )
    if min(width, height) <= 1 or not pixels[rows, columns].size:
        raise RepjaxError("its box is empty or outside the image; give x, y, width and height in pixels")
    return pixels[rows, columns]
