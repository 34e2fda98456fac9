"""Small classifiers, and the attacks on them."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from repjax import losses
from repjax.nn import DownConv

Logits = Callable[[Any], jax.Array]
_BATCH = 50


class Cnn(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in (self.width, 2 * self.width):
            x = nn.relu(DownConv(width, use_bias=True, kernel_init=nn.initializers.he_normal())(x))
        return nn.Dense(10)(nn.relu(nn.Dense(4 * self.width)(x.reshape(len(x), -1))))


def train(width: int, images: np.ndarray, labels: Any, steps: int) -> Logits:
    network, adam = Cnn(width), optax.adam(optax.cosine_decay_schedule(1e-3, steps))
    params = jax.jit(network.init)(jax.random.key(width), images[:1])

    def loss(params: optax.Params, x: jax.Array, y: jax.Array) -> jax.Array:
        return losses.cross_entropy(network.apply(params, x), y).mean()

    @jax.jit
    def step(params: optax.Params, state: optax.OptState, x: jax.Array, y: jax.Array) -> tuple:
        updates, state = adam.update(jax.grad(loss)(params, x, y), state)
        return optax.apply_updates(params, updates), state

    state = adam.init(params)
    for chosen in np.random.default_rng(0).integers(len(images), size=(steps, _BATCH)):
        params, state = step(params, state, images[chosen], labels[chosen])
    return jax.jit(lambda x: jnp.asarray(network.apply(params, x)))


@functools.partial(jax.jit, static_argnames=("logits", "steps"))
def attack(logits: Logits, images: jax.Array, labels: jax.Array, epsilon: float, steps: int = 1) -> jax.Array:
    """FGSM, or with more steps its iterated form. No pixel moves by more than `epsilon`."""
    slope = jax.grad(lambda x: losses.cross_entropy(logits(x), labels).sum())
    low, high, size = jnp.maximum(images - epsilon, 0), jnp.minimum(images + epsilon, 1), epsilon * min(2.5 / steps, 1)
    return jax.lax.fori_loop(0, steps, lambda _, x: jnp.clip(x + size * jnp.sign(slope(x)), low, high), images)
