"""Batch normalisation as all five papers use it."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from repjax.nn.pooling import max_pool_2x2

_MOMENTUM, _EPSILON = 0.9, 1e-5


class BatchNorm(nn.Module):
    """Equals `nn.BatchNorm(momentum=0.9)`. As one scale and one shift, its gradient takes two sums instead of five.

    With `axis_name`, training statistics cover the whole batch across devices. `groups` equal parts of the batch
    each have their own. `pooled` gives the maxima of 2×2 cells of the result, which spares it most of its work.
    """

    train: bool
    axis_name: str | None = None
    groups: int = 1
    pooled: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        channels = x.shape[-1:]
        scale = self.param("scale", nn.initializers.ones, channels)
        bias = self.param("bias", nn.initializers.zeros, channels)
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, channels)
        running_variance = self.variable("batch_stats", "var", jnp.ones, channels)
        mean, variance = running_mean.value[None], running_variance.value[None]
        if self.train:
            mean, variance = self._moments(x)
            if not self.is_initializing():
                running_mean.value += (1 - _MOMENTUM) * (mean.mean(axis=0) - running_mean.value)
                running_variance.value += (1 - _MOMENTUM) * (variance.mean(axis=0) - running_variance.value)
        factor = scale * jax.lax.rsqrt(variance + _EPSILON)
        shift = bias - mean * factor
        if self.pooled:
            # Under a negative scale, the lowest pixel comes out highest.
            x = max_pool_2x2(x, lowest=scale < 0)
        return x * _for_each_example(factor, x) + _for_each_example(shift, x)

    def _moments(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        x, pixels = x.astype(jnp.promote_types(x.dtype, jnp.float32)), tuple(range(1, x.ndim - 1))
        moments = jnp.stack([x.mean(axis=pixels), jnp.square(x).mean(axis=pixels)])
        moments = moments.reshape(2, self.groups, -1, x.shape[-1]).mean(axis=2)
        if self.axis_name and not self.is_initializing():
            moments = jax.lax.pmean(moments, self.axis_name)
        mean, square = moments
        return mean, jnp.maximum(square - jnp.square(mean), 0)


def _for_each_example(of_groups: jax.Array, x: jax.Array) -> jax.Array:
    return jnp.expand_dims(jnp.repeat(of_groups, x.shape[0] // len(of_groups), axis=0), range(1, x.ndim - 1))
