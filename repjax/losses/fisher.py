"""Fisher vectors of a VAE's decoder (Qiu, Yao and Mei, 2017)."""

import functools
from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from repjax.losses._arrays import widen
from repjax.losses.gaussian import gaussian_nll


@functools.partial(jax.jit, static_argnames="decode")
def fisher_vector(
    decode: Callable[[chex.ArrayTree, jax.Array], jax.Array],
    params: chex.ArrayTree,
    z: jax.Array,
    x: jax.Array,
    log_variance: ArrayLike = 0.0,
) -> jax.Array:
    """Each example's ∇ Σ −log N(x; decode(params, z), σ²) with respect to `params`, not yet normalised.

    Args:
        decode: maps `params` and one example's `z` to the mean of its `x`. It is a static argument:
            pass the same function each time, or every call compiles.
        params: any pytree, with P numbers in all.
        z: latents, `[B, Z]`, or `[B, N, Z]` for N descriptors per example, whose losses are summed.
        x: targets, `[B, C]` or `[B, N, C]`.
        log_variance: log σ², `[C]` or a scalar.

    Returns:
        `[B, P]`: the gradient's leaves, flattened and joined in the order of `jax.tree.leaves(params)`.
    """
    chex.assert_equal_shape_prefix([z, x], 1)

    def reconstruction_loss(params: chex.ArrayTree, z: jax.Array, x: jax.Array) -> jax.Array:
        return gaussian_nll(x, decode(params, z), log_variance).sum()

    gradients = jax.vmap(jax.grad(reconstruction_loss), in_axes=(None, 0, 0))(jax.tree.map(widen, params), z, x)
    return jnp.concatenate([jax.vmap(jnp.ravel)(leaf) for leaf in jax.tree.leaves(gradients)], axis=1)
