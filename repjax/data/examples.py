"""A training set, and the order in which it is seen."""

import dataclasses
import hashlib
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from repjax.config import InputSpec
from repjax.data import images, reading
from repjax.data.items import Item
from repjax.data.rows import Rows
from repjax.errors import RepjaxError

_log = logging.getLogger(__name__)

# From each example's pixels to what is kept of it: an array, or a dictionary of them.
Describe = Callable[[Iterator[np.ndarray]], Iterator[Any]]


@dataclasses.dataclass(frozen=True)
class Examples:
    stored: Any  # uint16 pixels or descriptors: `Rows` or an array, or a dictionary of them
    labels: np.ndarray  # [N] int32
    positions: np.ndarray | None = None  # of the examples in `stored`, if they are only some of it

    def __len__(self) -> int:
        return len(self.labels)

    def subset(self, indices: np.ndarray) -> "Examples":
        return Examples(self.stored, self.labels[indices], self._positions(indices))

    def take(self, indices: np.ndarray | None = None) -> Any:
        """What is stored of these examples, or of all."""
        positions = self._positions(np.arange(len(self)) if indices is None else indices)
        return jax.tree.map(lambda rows: rows[positions], self.stored)

    def _positions(self, indices: np.ndarray) -> np.ndarray:
        return indices if self.positions is None else self.positions[indices]


@dataclasses.dataclass(frozen=True)
class Loaded:
    examples: Examples
    image_shape: tuple[int, int, int]
    fingerprint: str  # of the pixels and labels
    items: list[Item]  # those that could be read


def load(items: Sequence[Item], classes: Sequence[str], spec: InputSpec, describe: Describe = iter) -> Loaded:
    """Leaves out unreadable items, naming each."""
    numbers = {name: number for number, name in enumerate(classes)}
    kept, failures, digest, channels = [], [], hashlib.sha256(), 0

    def readable() -> Iterator[np.ndarray]:
        for item, pixels in zip(items, reading.read(items, spec, "reading"), strict=True):
            if isinstance(pixels, str):
                failures.append(f"{item.name} ({pixels})")
            else:
                kept.append(item)
                yield pixels

    def noted(pixels: np.ndarray) -> np.ndarray:
        nonlocal channels
        channels = pixels.shape[-1]
        digest.update(pixels.tobytes())
        return pixels

    stored = None
    for inputs in describe(map(noted, _with_common_channels(readable(), spec.channels))):
        stored = jax.tree.map(lambda _: Rows(), inputs) if stored is None else stored
        jax.tree.map(Rows.append, stored, inputs)
    if stored is None:
        raise RepjaxError(f"no {spec.noun} could be read, starting with {failures[0]}")
    for failure in failures:
        _log.warning("left out %s", failure)
    examples = Examples(stored, np.array([numbers[item.label] for item in kept], np.int32))
    digest.update(examples.labels.data)
    fingerprint = f"{len(examples)} {spec.noun}s, sha256 {digest.hexdigest()[:16]}"
    return Loaded(examples, (*spec.sides, channels), fingerprint, kept)


def _with_common_channels(decoded: Iterator[np.ndarray], channels: int | None) -> Iterator[np.ndarray]:
    """Without `channels`, the set is grey if every image is."""
    grey_so_far = Rows()
    if channels is None:
        for pixels in decoded:
            if not images.is_grey(pixels):
                channels, decoded = 3, itertools.chain([pixels], decoded)
                break
            grey_so_far.append(pixels[..., :1])
    for pixels in itertools.chain(grey_so_far, decoded):
        yield images.with_channels(pixels, channels or 1)


def as_floats(stored: Any) -> Any:
    """Pixels in [0, 1]; descriptors as they are."""
    return jax.tree.map(lambda array: images.to_unit_range(array) if array.dtype == np.uint16 else array, stored)


def shuffled_batches(count: int, batch_size: int, seed: Sequence[int], first_step: int) -> Iterator[np.ndarray]:
    """Endless batches of indices. Epochs run into each other, and a step's batch depends on nothing but `seed`."""
    epoch, offset = divmod(first_step * batch_size, count)
    waiting = np.empty(0, np.int32)
    while True:
        order = np.random.default_rng([*seed, epoch]).permutation(count).astype(np.int32)
        waiting = np.concatenate([waiting, order[offset:]])
        epoch, offset = epoch + 1, 0
        while len(waiting) >= batch_size:
            batch, waiting = waiting[:batch_size], waiting[batch_size:]
            yield batch
