"""The encoder g, the decoder f and the two discriminators: convolutional for pixels, dense for the rest."""

import math
from collections.abc import Sequence

import flax.linen as nn
import jax

from repjax.nn import BatchNorm, DownConv, UpConv

_SLOPE = 0.2
_NORMAL = nn.initializers.normal(0.02)


class Down(nn.Module):
    """g and Dx: `[B, H, W, C]` -> `[B, outputs]`.

    `[G, B, H, W, C]` is G batches. They share each convolution, which is faster, but not their statistics.
    """

    widths: Sequence[int]
    outputs: int
    axis_name: str | None = None

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        leading, x = x.shape[:-3], jax.lax.collapse(x, 0, -3)
        for level, width in enumerate(self.widths):
            x = DownConv(width, use_bias=not level, name=f"down_{level}")(x)
            if level:
                x = BatchNorm(train, self.axis_name, groups=math.prod(leading[:-1]), name=f"norm_{level}")(x)
            x = nn.leaky_relu(x, _SLOPE)
        return nn.Dense(self.outputs, kernel_init=_NORMAL, name="out")(x.reshape(len(x), -1)).reshape(*leading, -1)


class Up(nn.Module):
    """f: `[B, n]` -> the logits of `[B, *shape]` pixels."""

    widths: Sequence[int]
    shape: tuple[int, ...]
    axis_name: str | None = None

    @nn.compact
    def __call__(self, z: jax.Array, *, train: bool) -> jax.Array:
        levels = len(self.widths)
        sizes = [tuple(math.ceil(side / 2**level) for side in self.shape[:2]) for level in range(levels, -1, -1)]
        x = nn.Dense(math.prod(sizes[0]) * self.widths[0], use_bias=False, kernel_init=_NORMAL, name="in")(z)
        x = x.reshape(len(z), *sizes[0], -1)
        for level, width in enumerate([*self.widths[1:], self.shape[2]], 1):
            x = nn.relu(BatchNorm(train=train, axis_name=self.axis_name, name=f"norm_{level}")(x))
            x = UpConv(width, use_bias=level == levels, name=f"up_{level}")(x, sizes[level])
        return x


class Dense(nn.Module):
    """`[..., n]` or `[..., H, W, C]` -> `[..., *shape]`."""

    widths: Sequence[int]
    shape: tuple[int, ...]

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        x = jax.lax.collapse(x, -3) if x.ndim > 3 else x
        for level, width in enumerate(self.widths):
            x = nn.leaky_relu(nn.Dense(width, name=f"hidden_{level}")(x), _SLOPE)
        return nn.Dense(math.prod(self.shape), name="out")(x).reshape(*x.shape[:-1], *self.shape)
