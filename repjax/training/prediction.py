"""Runs a function of the variables over any number of examples, on this process's devices."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np

from repjax.data.examples import as_floats
from repjax.training import parallel
from repjax.training.protocol import Arrays, Variables

Outputs = dict[str, np.ndarray]


class Predictor:
    """Pads every batch to one size: it compiles once, and a result does not depend on its batch."""

    def __init__(self, function: Callable[[Variables, Any], Arrays], variables: Variables, batch_size: int) -> None:
        self._function = parallel.compile_prediction(function)
        self._variables = parallel.replicate(variables)
        self.batch_size = parallel.divisible(batch_size)

    def __call__(self, batches: Iterable[Any]) -> Outputs:
        return joined(self.stream(batches))

    def stream(self, batches: Iterable[Any]) -> Iterator[Outputs]:
        """Batches are arrays or pytrees of them, at most `batch_size` long."""
        running = None
        for batch in batches:
            started = self._function(self._variables, parallel.shard(jax.tree.map(self._padded, batch))), _length(batch)
            # One behind, so that the device works while the next batch is read.
            if running:
                yield _fetched(*running)
            running = started
        if running:
            yield _fetched(*running)

    def each(self, examples: Iterator[Any]) -> Iterator[Outputs]:
        """The outputs of single examples, as they are stored."""
        groups = iter(lambda: list(itertools.islice(examples, self.batch_size)), [])
        for outputs in self.stream(as_floats(jax.tree.map(lambda *rows: np.stack(rows), *group)) for group in groups):
            yield from (dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True))

    def _padded(self, array: np.ndarray) -> np.ndarray:
        missing = self.batch_size - len(array)
        return np.concatenate([array, np.repeat(array[-1:], missing, axis=0)]) if missing else array


def joined(batches: Iterable[Outputs]) -> Outputs:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *batches)


def _length(batch: Any) -> int:
    return len(jax.tree.leaves(batch)[0])


def _fetched(outputs: Arrays, count: int) -> Outputs:
    return jax.tree.map(lambda rows: rows[:count], parallel.unshard(jax.device_get(outputs)))
