"""Opens whatever a user passes as data."""

import os
from pathlib import Path
from typing import Any

from repjax.data import arrays, images, trees
from repjax.data.items import NO_CLASS, Item, Part, Source
from repjax.errors import RepjaxError, listing


def open_source(data: Any, part: Part, labels: Any = None) -> Source:
    """Lists the images without decoding them. `part` matters only where the source has parts."""
    if not isinstance(data, str | os.PathLike):
        source = arrays.from_array(data, labels)
    elif labels is not None:
        raise RepjaxError("labels= goes with an array; on disk, subfolders are the classes")
    elif data == "":
        raise RepjaxError("the path of the data is empty")
    else:
        source = _open_path(Path(data).expanduser(), part)
    if not source.items:
        raise RepjaxError(f"{source.name} holds no images; repjax reads {listing(images.SUFFIXES)} files")
    return source


def _open_path(path: Path, part: Part) -> Source:
    suffix = path.suffix.lower()
    if path.is_dir():
        return trees.from_folder(path, part)
    if not path.exists():
        raise RepjaxError(f"{path} does not exist; pass an image, a folder, or a .zip, .npy or .npz file")
    if suffix == ".zip":
        return trees.from_zip(path, part)
    if suffix in (".npy", ".npz"):
        return arrays.from_file(path, part)
    item = Item(str(path), NO_CLASS, lambda: images.decode(path.read_bytes()))
    return Source(str(path), [item], frozenset({NO_CLASS}))
