"""The real training step on random data, for timing and profiling."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from repjax import methods, presets
from repjax.data.examples import Examples
from repjax.training import parallel
from repjax.training.protocol import Batch, DataShape, State
from repjax.training.state import initial_state, initial_variables, prepared, sharded_batches

_CLASSES = 10


def example_step(
    config: presets.ConfigLike = "detect", overrides: Mapping[str, Any] | None = None
) -> tuple[parallel.CompiledStep, State, Batch]:
    """The pmapped step of the last training phase, a state and a batch: `state, metrics = step(state, batch)`.

    As in `fit`, the step reuses the buffers of the state that it is given: go on with the one it returns.
    """
    resolved = presets.resolve(config, overrides)
    size, batch_size = resolved.image_size, resolved.batch_size
    parallel.check_batch_size(batch_size)
    shape = DataShape((size, size, resolved.channels or 3), batch_size, _CLASSES)
    random = np.random.default_rng(0)
    examples = Examples(
        random.integers(2**16, size=(batch_size, *shape.image), dtype=np.uint16),
        random.integers(_CLASSES, size=batch_size, dtype=np.int32),
    )
    method = methods.find(resolved.method).build(resolved, shape)
    last = max(index for index, phase in enumerate(method.phases) if phase.steps)
    variables = initial_variables(method, seed=0)
    for phase in method.phases[: last + 1]:
        variables = prepared(phase, variables, examples, batch_size)
    state = initial_state(method.phases[last], variables, (0, last))
    return parallel.compile_step(method.phases[last]), state, next(sharded_batches(examples, batch_size, (0, last), 0))
