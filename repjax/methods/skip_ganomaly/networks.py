"""The U-Net generator and the discriminator. Both take NHWC images in [−1, 1], of any size."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from repjax.methods.skip_ganomaly.config import Config
from repjax.nn import BatchNorm, DownConv, UpConv
from repjax.nn.named import Networks

_SLOPE = 0.2


def _widths(width: int, images: jax.Array, smallest_map: int) -> list[int]:
    """One level per halving, doubling in width up to eight times the first."""
    levels = ((max(images.shape[1:3]) - 1) // smallest_map).bit_length()
    return [width * min(2**level, 8) for level in range(levels)]


class Generator(nn.Module):
    width: int = 64
    axis_name: str | None = None

    @nn.compact
    def __call__(self, images: jax.Array, *, train: bool) -> jax.Array:
        widths = _widths(self.width, images, smallest_map=1)
        x, skips = DownConv(widths[0], name="down_0")(images), []
        for level in range(1, len(widths)):
            skips.append(x)
            x = DownConv(widths[level], name=f"down_{level}")(nn.leaky_relu(x, _SLOPE))
            if level < len(widths) - 1:
                x = BatchNorm(train=train, axis_name=self.axis_name, name=f"down_norm_{level}")(x)
        x = nn.relu(x)
        for level in reversed(range(1, len(widths))):
            skip = skips.pop()
            x = UpConv(widths[level - 1], name=f"up_{level}")(x, skip.shape[1:3])
            x = BatchNorm(train=train, axis_name=self.axis_name, name=f"up_norm_{level}")(x)
            # Rectifying before joining leaves one joined map for the backward pass to keep, not two.
            x = jnp.concatenate([nn.relu(skip), nn.relu(x)], axis=-1)
        return nn.tanh(UpConv(images.shape[3], use_bias=True, name="up_0")(x, images.shape[1:3]))


class Discriminator(nn.Module):
    """Returns `[B]` logits and the `[B, features]` vectors f that they are read from."""

    width: int = 64
    features: int = 100
    axis_name: str | None = None

    @nn.compact
    def __call__(self, images: jax.Array, *, train: bool) -> tuple[jax.Array, jax.Array]:
        x = images
        for level, width in enumerate(_widths(self.width, images, smallest_map=4)):
            x = DownConv(width, name=f"down_{level}")(x)
            if level:
                x = BatchNorm(train=train, axis_name=self.axis_name, name=f"down_norm_{level}")(x)
            x = nn.leaky_relu(x, _SLOPE)
        normal = nn.initializers.normal(0.02)
        features = nn.Dense(self.features, use_bias=False, kernel_init=normal, name="features")(x.reshape(len(x), -1))
        return nn.Dense(1, use_bias=False, kernel_init=normal, name="logit")(features)[:, 0], features


def players(config: Config, axis_name: str | None = None) -> Networks:
    generator, discriminator = (
        Generator(config.width, axis_name),
        Discriminator(config.width, config.features, axis_name),
    )
    return Networks({"generator": generator, "discriminator": discriminator})
