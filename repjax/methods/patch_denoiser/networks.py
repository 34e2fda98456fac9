"""One denoiser for each fold of the training images, which it never sees."""

import flax.linen as nn
import jax

from repjax.methods.patch_denoiser.config import Config


class Denoiser(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        small = nn.initializers.variance_scaling(0.09, "fan_in", "truncated_normal")
        hidden = nn.relu(nn.Dense(self.width, name="hidden")(x))
        return nn.Dense(x.shape[-1], kernel_init=small, name="output")(hidden)


def create(config: Config) -> nn.Module:
    """`[N, C]` -> `[folds, N, C]`."""
    stacked = nn.vmap(
        Denoiser, variable_axes={"params": 0}, split_rngs={"params": True}, in_axes=None, axis_size=config.folds
    )
    return stacked(config.denoiser.width)
