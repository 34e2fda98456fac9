"""The two sides of a GAN (Goodfellow et al., 2014), on logits."""

import chex
import jax

from repjax.losses._arrays import widen


def _one_per_example(logits: jax.Array) -> jax.Array:
    """Accepts the `[B, 1]` that a `Dense(1)` head gives."""
    if logits.ndim > 1:
        chex.assert_shape(logits, (None, 1))
        logits = logits[:, 0]
    return widen(logits)


@jax.jit
def discriminator_loss(real_logits: jax.Array, fake_logits: jax.Array) -> jax.Array:
    """softplus(−real) + softplus(fake). `[B]` or `[B, 1]` logits -> `[B]`."""
    chex.assert_equal_shape([real_logits, fake_logits])
    return jax.nn.softplus(-_one_per_example(real_logits)) + jax.nn.softplus(_one_per_example(fake_logits))


@jax.jit
def generator_loss(fake_logits: jax.Array) -> jax.Array:
    """The non-saturating loss, softplus(−fake). `[B]` or `[B, 1]` logits -> `[B]`."""
    return jax.nn.softplus(-_one_per_example(fake_logits))
