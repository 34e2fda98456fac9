"""Picks pixels by a fixed table, with a gradient that also picks: XLA:CPU's scatter is slow."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

Linear = Callable[[jax.Array], jax.Array]


def pick(x: jax.Array, table: np.ndarray) -> jax.Array:
    """`[B, N, C]` and a `[G, M]` table of positions along N -> `[G, B, M, C]`. Position −1 gives zeros."""
    batch, pixels, _ = x.shape
    members = table.shape[1]
    images = np.arange(batch, dtype=np.int32)[:, None]

    def gather(x: jax.Array) -> jax.Array:
        return finished(_rows(x, jnp.add(table[:, None], images * pixels), table[:, None] >= 0))

    def adjoint(picked: jax.Array) -> jax.Array:
        def share(slots: np.ndarray) -> jax.Array:
            group, member = np.divmod(slots, members)
            return _rows(picked, jnp.add(group * batch * members + member, images * members), slots >= 0)

        return functools.reduce(jnp.add, map(share, _slots_of_each_pixel(table, pixels)))

    return _linear(gather, adjoint)(x)


def unflattened(x: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """`x.reshape(shape)`, with a faster gradient."""
    flat = x.shape
    return _linear(lambda x: x.reshape(shape), lambda y: finished(y).reshape(flat))(x)


def finished(x: jax.Array) -> jax.Array:
    """`x`, computed once and in its own shape. Fused with a later flattening, XLA:CPU's loops take twice as long."""
    # Nothing fuses through a scatter, and this one changes nothing.
    return x.at[(np.zeros(2, np.int32),) * x.ndim].add(0)


def _rows(x: jax.Array, indices: jax.Array, present: np.ndarray) -> jax.Array:
    rows = x.reshape(-1, x.shape[-1]).at[indices].get(mode="clip", wrap_negative_indices=False)
    return rows if present.all() else jnp.where(present[..., None], rows, 0)


def _slots_of_each_pixel(table: np.ndarray, pixels: int) -> np.ndarray:
    """`[most uses, pixels]`: where in the flattened table each pixel stands, filled up with −1."""
    positions = table.ravel()
    slots = np.argsort(positions, kind="stable")[np.count_nonzero(positions < 0) :]
    pixel = positions[slots]
    use = np.arange(len(slots)) - np.searchsorted(pixel, pixel)
    inverse = np.full((use.max() + 1, pixels), -1, np.int32)
    inverse[use, pixel] = slots
    return inverse


def _linear(forward: Linear, adjoint: Linear) -> Linear:
    function = jax.custom_vjp(forward)
    function.defvjp(lambda x: (function(x), None), lambda _, cotangent: (_linear(adjoint, forward)(cotangent),))
    return function
