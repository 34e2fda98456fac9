"""Decodes and resizes items on a few threads, a little ahead of whoever uses them."""

import collections
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from tqdm import tqdm

from repjax.data import images
from repjax.data.items import Item

# An image's pixels, or why it has none.
Reading = np.ndarray | str

_CHUNK = 16


def read(items: Sequence[Item], size: int, activity: str) -> Iterator[Reading]:
    """Each item at `size`×`size`, in order, with a progress bar named `activity`."""
    threads = min(os.cpu_count() or 1, 8)
    ahead: collections.deque[Future[list[Reading]]] = collections.deque()
    starts = range(0, len(items), _CHUNK)
    with (
        ThreadPoolExecutor(threads) as pool,
        tqdm(total=len(items), desc=activity, unit="image", delay=2, mininterval=1) as bar,
    ):
        for start in starts:
            ahead.append(pool.submit(_read_chunk, items[start : start + _CHUNK], size))
            while len(ahead) > (0 if start == starts[-1] else 4 * threads):
                readings = ahead.popleft().result()
                yield from readings
                bar.update(len(readings))


def _read_chunk(items: Sequence[Item], size: int) -> list[Reading]:
    return [_read_one(item, size) for item in items]


def _read_one(item: Item, size: int) -> Reading:
    try:
        return images.resize(item.read(), size, size)
    except MemoryError:
        raise
    except Exception as error:  # Damaged files make decoders raise all sorts.
        return f"cannot read: {' '.join(str(error).split()) or type(error).__name__}"
