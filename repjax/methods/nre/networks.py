"""The encoder E and the decoder D. They have no batch norm, so the frozen copy of E is just its weights."""

import functools
import math

import flax.linen as nn
import jax

from repjax.methods.nre.config import Network
from repjax.nn import DownConv, UpConv

# Of a code's units above their mean: it leaves most of them active.
_LIFT = 0.5
_down = functools.partial(DownConv, use_bias=True, kernel_init=nn.initializers.he_normal())
# Its kernel's inputs lie on the last axis, and only a quarter of its taps meet each output.
_up = functools.partial(UpConv, use_bias=True, kernel_init=nn.initializers.variance_scaling(4, "fan_out", "normal"))


def _widths(network: Network) -> list[int]:
    return [network.width * min(2**level, 8) for level in range(network.levels)]


class Encoder(nn.Module):
    """`[B, H, W, C]` -> `[B, D]`, never negative."""

    network: Network

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for level, width in enumerate(_widths(self.network)):
            x = nn.relu(_down(width, name=f"down_{level}")(x))
        x = nn.Dense(self.network.code, name="code")(x if self.network.spatial else x.reshape(len(x), -1))
        # Uncentred, all units can fall below zero together, and never learn again.
        return nn.relu(x - x.mean(axis=-1, keepdims=True) + _LIFT).reshape(len(x), -1)


class Decoder(nn.Module):
    """`[B, D]` -> `[B, *shape]`, not squashed."""

    network: Network
    shape: tuple[int, ...]

    @nn.compact
    def __call__(self, code: jax.Array) -> jax.Array:
        widths = [self.shape[2], *_widths(self.network)]
        sizes = [tuple(math.ceil(side / 2**level) for side in self.shape[:2]) for level in range(len(widths))]
        x = code.reshape(len(code), -1, self.network.code)
        x = nn.Dense(math.prod(sizes[-1]) * widths[-1] // x.shape[1], name="map")(x).reshape(len(x), *sizes[-1], -1)
        for level in reversed(range(self.network.levels)):
            x = _up(widths[level], name=f"up_{level}")(nn.relu(x), sizes[level])
        return x
