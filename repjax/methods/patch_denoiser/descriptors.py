"""From an image of any size to a descriptor of each of its patches, tile by tile if need be."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

from repjax.methods.patch_denoiser.config import Config
from repjax.nn import backbones
from repjax.nn.backbones.dinov2 import PATCH
from repjax.nn.descriptors import in_passes, unit_length
from repjax.training.protocol import Arrays, Frozen, Variables

# In patches. Attention costs the square of a pass's area.
_LARGEST_PASS, _TILE_SIDE, _OVERLAP = 1024, 24, 4


def frozen(config: Config) -> Frozen:
    backbone, network = config.backbone, config.network
    load = functools.partial(backbones.load_weights, backbone.name, network.layers, backbone.weights)
    return Frozen(load, network.parameter_shapes, functools.partial(_describe, config), backbone.batch_size)


def _describe(config: Config, weights: Variables, images: jax.Array) -> Arrays:
    def describe(tiles: jax.Array) -> jax.Array:
        blocks = config.network.apply({"params": weights}, tiles)
        return unit_length(jax.tree.reduce(jnp.add, blocks)).astype(jnp.float16)

    rows, columns = images.shape[1] // PATCH, images.shape[2] // PATCH
    if rows * columns <= _LARGEST_PASS:
        return {"patches": describe(images)}
    (tops, height), (lefts, width) = tiling(rows), tiling(columns)
    strips = jnp.stack([images[:, top * PATCH : (top + height) * PATCH] for top in tops], axis=1)
    tiles = jnp.stack([strips[:, :, :, left * PATCH : (left + width) * PATCH] for left in lefts], axis=2)
    (tile_row, row), (tile_column, column) = _most_central(tops, height), _most_central(lefts, width)
    described = in_passes(describe, tiles, config.backbone.batch_size)
    return {"patches": described[:, tile_row[:, None], tile_column, row[:, None], column]}


def tiling(length: int) -> tuple[np.ndarray, int]:
    """Where the tiles start along one axis, and their side."""
    count = max(math.ceil((length - _OVERLAP) / (_TILE_SIDE - _OVERLAP)), 1)
    side = math.ceil((length + (count - 1) * _OVERLAP) / count)
    return np.rint(np.linspace(0, length - side, count)).astype(int), side


def _most_central(starts: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """For each position, the tile that sees most around it, and its place there."""
    positions = np.arange(starts[-1] + side)
    tile = np.abs(positions[:, None] - (starts + (side - 1) / 2)).argmin(axis=1)
    return tile, positions - starts[tile]
