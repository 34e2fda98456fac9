"""A training set in memory, and the order in which it is seen."""

import dataclasses
import hashlib
import logging
from collections.abc import Iterator, Sequence

import numpy as np

from repjax.data import images, reading
from repjax.data.items import Item
from repjax.errors import RepjaxError

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Examples:
    pixels: np.ndarray  # [N, H, W, C] uint16
    labels: np.ndarray  # [N] int32

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, indices: np.ndarray) -> "Examples":
        return Examples(self.pixels[indices], self.labels[indices])

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.pixels.data)
        digest.update(self.labels.data)
        return f"{len(self)} images, sha256 {digest.hexdigest()[:16]}"


def load(items: Sequence[Item], classes: Sequence[str], size: int, channels: int | None) -> Examples:
    """Leaves out unreadable items, naming each. Without `channels`, the set is grey if every image is."""
    decoded, labels, failures = [], [], []
    for item, pixels in zip(items, reading.read(items, size, "reading"), strict=True):
        if isinstance(pixels, str):
            failures.append(f"{item.path} ({pixels})")
        else:
            decoded.append(pixels)
            labels.append(classes.index(item.label))
    if not decoded:
        raise RepjaxError(f"no image could be read, starting with {failures[0]}")
    for failure in failures:
        _log.warning("left out %s", failure)
    channels = channels or (1 if all(map(images.is_grey, decoded)) else 3)
    stacked = np.stack([images.with_channels(pixels, channels) for pixels in decoded])
    return Examples(np.ascontiguousarray(stacked), np.array(labels, np.int32))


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
