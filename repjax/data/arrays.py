"""Arrays, and the .npy and .npz files that hold them."""

import functools
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from repjax.data import images
from repjax.data.items import NO_CLASS, Item, Part, Source
from repjax.errors import RepjaxError, listing

_CHANNEL_COUNTS = (1, 3, 4)


def from_array(data: Any, labels: Any = None, name: str = "the array") -> Source:
    """`data` is one image, a stack of them, or a list of images that may differ in size."""
    if isinstance(data, list | tuple):
        stack: Any = [_single(np.asarray(image), name) for image in data]
    else:
        stack = _as_stack(np.asarray(data), name)
    names = [NO_CLASS] * len(stack) if labels is None else _class_names(labels)
    if len(names) != len(stack):
        raise RepjaxError(f"{name} has {len(stack)} images but {len(names)} labels")
    items = [
        Item(str(index), label, functools.partial(images.from_array, image))
        for index, (image, label) in enumerate(zip(stack, names, strict=True))
    ]
    return Source(name, items, frozenset(names))


def from_file(path: Path, part: Part) -> Source:
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return from_array(stored, name=str(path))
        with stored:
            suffix = f"_{part}" if f"x_{part}" in stored else ""
            if f"x{suffix}" not in stored:
                raise RepjaxError(f"{path} needs an array named x or x_{part}; it has: {listing(stored)}")
            source = from_array(stored[f"x{suffix}"], stored.get(f"y{suffix}"), str(path))
            others = (name for key in ("y_train", "y_test") if key in stored for name in _class_names(stored[key]))
            return source._replace(classes=source.classes.union(others))
    except RepjaxError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise RepjaxError(f"{path} is damaged or holds Python objects; save plain arrays with NumPy") from error


def _as_stack(array: np.ndarray, name: str) -> np.ndarray:
    # No image is 1, 3 or 4 pixels wide, so such a last axis holds channels.
    has_channels = array.ndim >= 3 and array.shape[-1] in _CHANNEL_COUNTS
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


def _class_names(labels: Any) -> list[str]:
    labels = np.asarray(labels)
    if labels.ndim == 0 or labels.size != len(labels):
        raise RepjaxError(f"labels have shape {labels.shape}; give one class per image")
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():
        labels = labels.astype(int)
    return labels.ravel().astype(str).tolist()
