"""Runs a function of the variables over any number of examples."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from repjax.training import parallel
from repjax.training.protocol import Arrays, Variables


class Predictor:
    """Pads every batch to one size: it compiles once, and a result does not depend on its batch."""

    def __init__(self, function: Callable[[Variables, Any], Arrays], variables: Variables, batch_size: int) -> None:
        self._function = parallel.compile_prediction(function)
        self._variables = parallel.replicate(variables)
        self.batch_size = parallel.divisible(batch_size)

    def __call__(self, batches: Iterable[Any]) -> dict[str, np.ndarray]:
        """Batches are arrays or pytrees of them, `batch_size` long but for the last. None give no outputs."""
        outputs: list[Arrays] = []
        count = 0
        for batch in batches:
            count += len(jax.tree.leaves(batch)[0])
            outputs.append(self._function(self._variables, parallel.shard(jax.tree.map(self._padded, batch))))
            if len(outputs) > 1:
                # One behind, so that the device works while the next batch is read.
                outputs[-2] = jax.device_get(outputs[-2])
        if not outputs:
            return {}
        return jax.tree.map(lambda *parts: np.concatenate(parallel.unshard(parts))[:count], *jax.device_get(outputs))

    def _padded(self, array: np.ndarray) -> np.ndarray:
        return np.pad(array, [(0, self.batch_size - len(array))] + [(0, 0)] * (array.ndim - 1), mode="edge")
