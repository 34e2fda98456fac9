"""Arrays, and the .npy and .npz files that hold them."""

import functools
import logging
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from repjax.config import InputSpec
from repjax.data import images, limits, video
from repjax.data.items import NO_CLASS, Item, Part, Source
from repjax.errors import RepjaxError, listing

_log = logging.getLogger(__name__)

CHANNEL_COUNTS = (1, 3, 4)


def from_array(data: Any, labels: Any, spec: InputSpec, name: str = "the array") -> Source:
    """`data` is one image or video, a stack of them, or a list of them that may differ in size."""
    if spec.frames:
        readers = [functools.partial(video.from_array, clip, spec) for clip in _clips(data, name)]
    else:
        readers = [functools.partial(np.asarray, image) for image in _images(data, name)]
    names = [NO_CLASS] * len(readers) if labels is None else class_names(labels)
    if len(names) != len(readers):
        raise RepjaxError(f"{name} has {len(readers)} {spec.noun}s but {len(names)} labels")
    items = [Item(str(index), label, read) for index, (label, read) in enumerate(zip(names, readers, strict=True))]
    return Source(name, items, frozenset(names))


def from_file(path: Path, part: Part, spec: InputSpec, listed: Callable[..., Source] = from_array) -> Source:
    """`listed` takes the arguments of `from_array`."""
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return listed(stored, None, spec, str(path))
        with stored:
            limits.check_zip(path, stored.zip)
            suffix = f"_{part}" if f"x_{part}" in stored else ""
            if f"x{suffix}" not in stored:
                raise RepjaxError(f"{path} needs an array named x or x_{part}; it has: {listing(stored)}")
            source = listed(stored[f"x{suffix}"], stored.get(f"y{suffix}"), spec, str(path))
            others = (name for key in ("y_train", "y_test") if key in stored for name in class_names(stored[key]))
            return source._replace(classes=source.classes.union(others), has_parts={"x_train", "x_test"} <= set(stored))
    except RepjaxError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise RepjaxError(f"{path} is damaged or holds Python objects; save plain arrays with NumPy") from error


def _images(data: Any, name: str) -> Iterable[np.ndarray]:
    if isinstance(data, list | tuple):
        return [_single(np.asarray(image), name) for image in data]
    array = np.asarray(data)
    if array.ndim == 3 and len(array) == 3 and array.shape[2] not in CHANNEL_COUNTS:
        _log.warning("%s of shape %s is read as 3 grey images; for colour, put channels last", name, array.shape)
    return _as_stack(array, name)


def _clips(data: Any, name: str) -> Iterator[np.ndarray]:
    for clip in map(np.asarray, data if isinstance(data, list | tuple) or np.ndim(data) == 5 else [data]):
        if clip.ndim != 4 or clip.shape[-1] not in CHANNEL_COUNTS or not len(clip):
            raise RepjaxError(f"{name} has a video of shape {clip.shape}; give THWC or NTHWC, with 1, 3 or 4 channels")
        yield _as_stack(clip, name)


def _as_stack(array: np.ndarray, name: str) -> np.ndarray:
    # No image is 1, 3 or 4 pixels wide, so such a last axis holds channels.
    has_channels = array.ndim >= 3 and array.shape[-1] in CHANNEL_COUNTS
    stack = array if has_channels else array[..., None]
    if stack.ndim not in (3, 4) or 0 in stack.shape[-3:]:
        raise RepjaxError(f"{name} has shape {array.shape}; give HW, HWC, NHW or NHWC, with 1, 3 or 4 channels last")
    if stack.size:
        images.check_range(stack)
    return stack if stack.ndim == 4 else stack[None]


def _single(image: np.ndarray, name: str) -> np.ndarray:
    stack = _as_stack(image, f"an entry of {name}")
    if len(stack) != 1:
        raise RepjaxError(f"an entry of {name} has shape {image.shape}; each must be one HW or HWC image")
    return stack[0]


def class_names(labels: Any) -> list[str]:
    labels = np.asarray(labels)
    if labels.ndim == 0 or labels.size != len(labels):
        raise RepjaxError(f"labels have shape {labels.shape}; give one class per image")
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():
        labels = labels.astype(int)
    return [unicodedata.normalize("NFC", name) for name in labels.ravel().astype(str).tolist()]
