"""A dense layer whose products take bfloat16 factors and sum in float32, in the backward pass too.

TPUs do so by default. On CPUs with bfloat16 instructions it takes half the time.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp


def _product(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.dot(a.astype(jnp.bfloat16), b.astype(jnp.bfloat16), preferred_element_type=jnp.float32)


@jax.custom_vjp
def _dot(x: jax.Array, kernel: jax.Array) -> jax.Array:
    return _product(x, kernel)


def _backward(factors: tuple[jax.Array, jax.Array], cotangent: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = factors
    # XLA:CPU would widen the factors of a batched product, as per-example gradients make of this one.
    return _product(cotangent, kernel.T), jax.custom_batching.sequential_vmap(_product)(x.T, cotangent)


_dot.defvjp(lambda x, kernel: (_product(x, kernel), (x, kernel)), _backward)


def _dot_general(x: jax.Array, kernel: jax.Array, *_: Any, **__: Any) -> jax.Array:
    return _dot(x.reshape(-1, len(kernel)), kernel).reshape(*x.shape[:-1], -1)


RoundedDense = functools.partial(nn.Dense, dot_general=_dot_general)
