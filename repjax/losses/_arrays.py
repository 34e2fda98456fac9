"""Precision and reduction rules that all losses share."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def widen(x: ArrayLike) -> jax.Array:
    """Sums lose their digits in bfloat16, and differences wrap around in uint8."""
    return jnp.asarray(x, jnp.promote_types(jnp.result_type(x), jnp.float32))


def example_mean(x: jax.Array) -> jax.Array:
    return x.mean(axis=tuple(range(1, x.ndim)))
