"""Opens whatever a user passes as data."""

import os
from pathlib import Path
from typing import Any

from repjax.config import InputSpec
from repjax.data import arrays, media, trees
from repjax.data.items import NO_CLASS, Item, Part, Source
from repjax.errors import RepjaxError, listing

_IMAGES = InputSpec(size=32)
_OTHER_ARCHIVES = (".7z", ".gz", ".rar", ".tar", ".tgz")


def open_source(data: Any, part: Part, labels: Any = None, spec: InputSpec = _IMAGES) -> Source:
    """Lists the images or videos without decoding them. `part` matters only where the source has parts."""
    if not isinstance(data, str | os.PathLike):
        source = arrays.from_array(data, labels, spec)
    elif labels is not None:
        raise RepjaxError("labels= goes with an array; on disk, subfolders are the classes")
    elif data == "":
        raise RepjaxError("the path of the data is empty")
    else:
        source = _open_path(Path(data).expanduser(), part, spec)
    if not source.items:
        raise RepjaxError(f"{source.name} holds no {spec.noun}s; repjax reads {listing(media.suffixes(spec))} files")
    return source


def _open_path(path: Path, part: Part, spec: InputSpec) -> Source:
    suffix = path.suffix.lower()
    if path.is_dir():
        return trees.arrange(trees.of_folder(path), part, spec)
    if not path.exists():
        raise RepjaxError(f"{path} does not exist; pass an image, a video, a folder, or a .zip, .npy or .npz file")
    if suffix == ".zip":
        return trees.arrange(trees.of_zip(path), part, spec)
    if suffix in (".npy", ".npz"):
        return arrays.from_file(path, part, spec)
    if suffix in _OTHER_ARCHIVES:
        raise RepjaxError(f"{path} is not a zip; unpack it, and pass the folder")
    media.check_kind(str(path), [path.name], spec)
    item = Item(str(path), NO_CLASS, lambda: media.decode(lambda: path.open("rb"), spec))
    return Source(str(path), [item], frozenset({NO_CLASS}))
