"""Running a backbone over many pictures, and scaling what it gives."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def in_passes(describe: Callable[[jax.Array], Any], pictures: jax.Array, most: int, unroll: bool = False) -> Any:
    """Maps `[..., H, W, C]` with a function of `[B, H, W, C]`, which sees at most `most` pictures at a time."""
    leading, shape = pictures.shape[:-3], pictures.shape[-3:]
    count = math.prod(leading)
    # Equal passes compile once. Where they do not come out even, the last is padded.
    passes = math.ceil(count / most)
    flat = jnp.pad(pictures.reshape(count, *shape), [(0, -count % passes)] + [(0, 0)] * 3)
    if passes == 1:
        described = describe(flat)
    else:
        _, each = jax.lax.scan(
            lambda _, few: (None, describe(few)), None, flat.reshape(passes, -1, *shape), unroll=unroll
        )
        described = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), each)
    return jax.tree.map(lambda x: x[:count].reshape(*leading, *x.shape[1:]), described)


def unit_length(x: jax.Array) -> jax.Array:
    """Along the last axis. Zero stays zero."""
    return x * jax.lax.rsqrt(jnp.maximum(jnp.sum(jnp.square(x), axis=-1, keepdims=True), 1e-20))
