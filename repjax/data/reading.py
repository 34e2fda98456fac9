"""Decodes and resizes items on a few threads, a little ahead of whoever uses them."""

import collections
import contextlib
import functools
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from tqdm import tqdm

from repjax.config import InputSpec
from repjax.data import images
from repjax.data.items import Item

# An item's pixels, or why it has none.
Reading = np.ndarray | str

# Small images are read several to a task; large ones and videos singly, so that few wait in memory.
_MOST_PER_CHUNK, _VALUES_PER_CHUNK = 16, 2**20
_MEASURED_IMAGES = 25


def read(items: Sequence[Item], spec: InputSpec, activity: str) -> Iterator[Reading]:
    """Each item at the spec's size, in order, with a progress bar named `activity`."""
    threads = min(os.cpu_count() or 1, 8)
    ahead: collections.deque[Future[list[Reading]]] = collections.deque()
    chunk = min(max(_VALUES_PER_CHUNK // math.prod(spec.shape), 1), _MOST_PER_CHUNK)
    starts = range(0, len(items), chunk)
    with (
        ThreadPoolExecutor(threads) as pool,
        tqdm(total=len(items), desc=activity, unit=spec.noun, delay=2, mininterval=1) as bar,
    ):
        for start in starts:
            ahead.append(pool.submit(_read_chunk, items[start : start + chunk], spec))
            while len(ahead) > (0 if start == starts[-1] else 4 * threads):
                readings = ahead.popleft().result()
                yield from readings
                bar.update(len(readings))


def typical_size(items: Sequence[Item]) -> tuple[int, int]:
    """The median height and width of some evenly spaced images."""
    sizes, stride = [], math.ceil(len(items) / _MEASURED_IMAGES)
    for offset in range(stride):
        for item in items[offset::stride]:
            with contextlib.suppress(Exception):  # Reading them all will name those that fail.
                sizes.append(item.read().shape[:2])
        if sizes:
            break
    height, width = np.median(sizes or [(1, 1)], axis=0).astype(int).tolist()
    return height, width


def noting_sizes(items: Sequence[Item]) -> tuple[list[Item], np.ndarray]:
    """The same items, and an array that holds each one's height and width once it has been read."""
    sizes = np.zeros((len(items), 2), int)

    def read_noting(index: int) -> np.ndarray:
        pixels = items[index].read()
        sizes[index] = pixels.shape[:2]
        return pixels

    return [item._replace(read=functools.partial(read_noting, index)) for index, item in enumerate(items)], sizes


def _read_chunk(items: Sequence[Item], spec: InputSpec) -> list[Reading]:
    return [_read_one(item, spec) for item in items]


def _read_one(item: Item, spec: InputSpec) -> Reading:
    try:
        return item.read() if spec.frames else images.resize(item.read(), *spec.sides)
    except MemoryError:
        raise
    except Exception as error:  # Damaged files make decoders raise all sorts.
        return f"cannot read: {' '.join(str(error).split()) or type(error).__name__}"
