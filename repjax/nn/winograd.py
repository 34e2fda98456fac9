"""Winograd's minimal filtering (Lavin and Gray, 2016): its matrices, its tiles, and the 3×3 convolution."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from repjax.nn.pixels import pick, unflattened

_TILE = 4
# Where F(4, 3) evaluates its polynomials, besides infinity.
_POINTS = (0.0, 0.625, -0.625, 1.5, -1.5)


def transforms(points: Sequence[float], taps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Toom-Cook matrices of the input, the kernel and the output, along one axis."""

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    products = len(points) + 1
    return np.linalg.inv(evaluation(products)).T, evaluation(taps), evaluation(products - taps + 1).T


def windows(height: int, width: int, stride: int) -> np.ndarray:
    """`[rows, columns, stride + 2, stride + 2]`: the pixels of each tile and its rim, −1 for padding."""
    pixels = np.arange(height * width, dtype=np.int32).reshape(height, width)
    pixels = np.pad(pixels, ((1, 1 + -height % stride), (1, 1 + -width % stride)), constant_values=-1)
    return np.lib.stride_tricks.sliding_window_view(pixels, (stride + 2, stride + 2))[::stride, ::stride]


def untiled(y: jax.Array, batch: int, rows: int, columns: int) -> jax.Array:
    """One row per position within a tile -> NHWC."""
    tile = math.isqrt(len(y))
    y = unflattened(y, (tile, tile, batch, rows, columns, -1)).transpose(2, 3, 0, 4, 1, 5)
    return y.reshape(batch, rows * tile, columns * tile, -1)


def pays(x: jax.Array) -> bool:
    """On thin maps the transforms cost more than they save, and on few pixels the kernel's does."""
    batch, height, width, channels = x.shape
    return channels >= 16 and batch * height * width >= 0.75 * channels and x.dtype.itemsize >= 4


def convolve_3x3(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """NHWC `x`, HWIO `kernel`, "SAME" padding: 36 products for the 144 of each 4×4 tile."""
    inputs, taps, outputs = (jnp.asarray(np.kron(m, m), x.dtype) for m in transforms(_POINTS, taps=3))
    batch, height, width, channels = x.shape
    table, products = windows(height, width, _TILE), len(inputs)
    tiles = pick(x.reshape(batch, -1, channels), table.reshape(-1, products).T)
    tiles = (inputs @ tiles.reshape(products, -1)).reshape(products, -1, channels)
    kernel = (taps @ kernel.reshape(9, -1)).reshape(products, channels, -1)
    y = outputs @ (tiles @ kernel).reshape(products, -1)
    return untiled(y, batch, *table.shape[:2])[:, :height, :width]
