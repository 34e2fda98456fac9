"""Decodes and resizes items on a few threads, a little ahead of whoever uses them."""

import collections
import contextlib
import functools
import itertools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from tqdm import tqdm

from repjax.config import InputSpec
from repjax.data import flow, images
from repjax.data.items import Item
from repjax.errors import one_line

# An item's pixels, or why it has none.
Reading = np.ndarray | str
_Task = Callable[[], list[Reading]]

# Small images are read several to a task; large ones and videos singly, so that few wait in memory.
_MOST_PER_CHUNK, _VALUES_PER_CHUNK = 16, 2**20
_MEASURED_IMAGES = 25


def read(items: Sequence[Item], spec: InputSpec, activity: str) -> Iterator[Reading]:
    """Each item at the spec's size, in order, with a progress bar named `activity`."""
    threads = min(os.cpu_count() or 1, 8)
    ahead: collections.deque[Future[list[Reading]]] = collections.deque()
    with (
        ThreadPoolExecutor(threads) as pool,
        tqdm(total=len(items), desc=activity, unit=spec.noun, delay=2, mininterval=1) as bar,
    ):
        for task in itertools.chain(_frame_tasks(items, spec) if spec.clips else _chunk_tasks(items, spec), [None]):
            ahead.extend([pool.submit(task)] if task else [])
            while len(ahead) > (4 * threads if task else 0):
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


def _chunk_tasks(items: Sequence[Item], spec: InputSpec) -> Iterator[_Task]:
    def read_chunk(chunk: Sequence[Item]) -> list[Reading]:
        return [_read_one(item, spec) for item in chunk]

    size = min(max(_VALUES_PER_CHUNK // math.prod(spec.shape), 1), _MOST_PER_CHUNK)
    return (functools.partial(read_chunk, items[start : start + size]) for start in range(0, len(items), size))


def _frame_tasks(items: Sequence[Item], spec: InputSpec) -> Iterator[_Task]:
    """Frames are decoded here, as a video must be in order. The threads are left the flow."""

    def finish(frame: Reading, following: Reading, previous: Reading) -> list[Reading]:
        if isinstance(frame, str) or not spec.motion:
            return [frame]
        for neighbour, frames_ahead in [(following, 1), (previous, -1)]:
            if not isinstance(neighbour, str):
                return [flow.motion_picture(frame, neighbour, frames_ahead)]
        return ["cannot measure motion: its clip has no readable frame next to it"]

    # A gap in the numbers, where anomalous frames were left out, ends a run too.
    for _, run in itertools.groupby(enumerate(items), lambda pair: (pair[1].clip, pair[1].frame - pair[0])):
        previous: Reading = ""
        for frame, following in itertools.pairwise(itertools.chain((_read_one(item, spec) for _, item in run), [""])):
            yield functools.partial(finish, frame, following, previous)
            previous = frame


def _read_one(item: Item, spec: InputSpec) -> Reading:
    try:
        return item.read() if spec.frames else images.resize(item.read(), *spec.sides)
    except MemoryError:
        raise
    except Exception as error:  # Damaged files make decoders raise all sorts.
        return f"cannot read: {one_line(error)}"
