"""Whether a file is of the kind that a model reads, images or videos, and decoding either."""

from collections.abc import Callable, Collection
from typing import IO

import numpy as np

from repjax.config import InputSpec
from repjax.data import image_files, video
from repjax.errors import RepjaxError


def suffixes(spec: InputSpec) -> frozenset[str]:
    if spec.clips:
        return video.SUFFIXES | image_files.SUFFIXES
    return video.SUFFIXES if spec.frames else image_files.SUFFIXES


def suits(name: str, spec: InputSpec) -> bool:
    return name[name.rfind(".") :].lower() in suffixes(spec)


def check_kind(source: str, names: Collection[str], spec: InputSpec) -> None:
    """Refuses files that are all of the other kind."""
    other = spec._replace(frames=int(not spec.frames))
    if not any(suits(name, spec) for name in names) and any(suits(name, other) for name in names):
        preset = "detect_video or classify_video" if other.frames else "classify"
        raise RepjaxError(
            f"{source} holds {other.noun}s, but the model reads {spec.noun}s; a preset such as {preset} reads those"
        )
    if spec.frames:
        video.check_installed(spec, for_files=True)


def decode(open_file: Callable[[], IO[bytes]], spec: InputSpec) -> np.ndarray:
    with open_file() as file:
        return video.decode(file, spec) if spec.frames else image_files.decode(file)
