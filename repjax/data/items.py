"""Images that are listed but not yet read."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

Part = Literal["train", "test"]
NO_CLASS = ""


class Item(NamedTuple):
    path: str  # for an array, the index
    label: str  # the class's name, or NO_CLASS
    read: Callable[[], np.ndarray]  # the pixels at full size


class Source(NamedTuple):
    name: str
    items: list[Item]  # of the part that was asked for
    classes: frozenset[str]  # of all parts
