"""The state and the batches that a phase starts from."""

import dataclasses
import functools
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np

from repjax import hosts
from repjax.data import prefetch
from repjax.data.examples import Examples, as_floats, shuffled_batches
from repjax.training import parallel
from repjax.training.prediction import Outputs, Predictor, joined
from repjax.training.protocol import Arrays, Batch, Method, Phase, State, Variables


def initial_variables(method: Method, seed: int) -> Variables:
    # The default generator takes three times as long to compile for a network's many shapes.
    return jax.jit(method.init)(jax.random.key(seed, impl="rbg"))


@dataclasses.dataclass(frozen=True)
class Sweeper:
    """The protocol's `Sweep`."""

    examples: Examples
    batch_size: int

    def __call__(self, function: Callable[[Variables, Batch], Arrays], variables: Variables) -> Outputs:
        return joined(self.stream(function, variables))

    def stream(self, function: Callable[[Variables, Batch], Arrays], variables: Variables) -> Iterator[Outputs]:
        predictor, indices = Predictor(function, variables, self.batch_size), np.arange(len(self.examples), dtype="i")
        batches = np.split(indices, range(predictor.batch_size, len(indices), predictor.batch_size))

        def work(own: list[np.ndarray]) -> Iterator[Outputs]:
            return predictor.stream(
                prefetch.mapped(functools.partial(_batch, self.examples), own, self.examples.threads)
            )

        return hosts.shared([[batch] for batch in batches], work)


def prepared(phase: Phase, variables: Variables, examples: Examples, batch_size: int) -> Variables:
    return phase.prepare(variables, Sweeper(examples, batch_size)) if phase.prepare else variables


def initial_state(phase: Phase, variables: Variables, seed: tuple[int, int]) -> State:
    """`seed` is the run's seed and the phase's position."""

    def start(variables: Variables) -> State:
        optimizer_states = {
            name: optimizer.transformation.init(parallel.trained_params(optimizer, variables))
            for name, optimizer in phase.optimizers.items()
        }
        key_data = jax.random.key_data(jax.random.key(np.random.SeedSequence(seed).generate_state(1)[0]))
        return State(jnp.int32(0), key_data, variables, optimizer_states)

    # Jitting also copies: a step cannot consume one buffer twice, as a frozen copy of a network would have it do.
    return parallel.replicate(jax.jit(start)(variables))


def sharded_batches(examples: Examples, batch_size: int, seed: tuple[int, int], first_step: int) -> Iterator[Batch]:
    """This process's part of each step's batch, without end."""
    indices_of = shuffled_batches(len(examples), batch_size, seed)

    def fetch(step: int) -> Batch:
        return parallel.shard(_batch(examples, hosts.own_part(indices_of(step))))

    return prefetch.mapped(fetch, range(first_step, 2**31), examples.threads)


def _batch(examples: Examples, indices: np.ndarray) -> Batch:
    return Batch(as_floats(examples.take(indices)), examples.labels[indices], indices)
