"""Histograms of edge directions, after Lowe (2004) and Dalal and Triggs (2005): descriptors that need no weights."""

import jax
import jax.numpy as jnp
import numpy as np

# A quarter of a grey level. Fainter edges than this are not scaled up to full strength.
_FAINTEST = 1e-3
_OPPONENTS = np.array([[1 / 3, 1 / 2, -1 / 4], [1 / 3, -1 / 2, -1 / 4], [1 / 3, 0, 1 / 2]], np.float32)


def edge_histograms(images: jax.Array, cells: int, directions: int) -> jax.Array:
    """`[B, H, W, C]` in [0, 1] -> `[B, cells, cells, directions + C]`.

    A cell holds the square root of its edge strength in each direction, as a share of the image's mean strength,
    and then its mean brightness and, for RGB, two differences of colour.
    """
    down, right = jnp.gradient(images.mean(axis=3), axis=(1, 2))
    strength = jnp.sqrt(down**2 + right**2 + 1e-12)[:, None]
    angles = np.linspace(0, 2 * np.pi, directions, endpoint=False, dtype=np.float32)[:, None, None]
    alignment = jnp.maximum(right[:, None] * np.cos(angles) + down[:, None] * np.sin(angles), 0) / strength
    # This power leaves an edge a quarter of its strength in the next direction.
    edges = _pooled(strength * alignment ** (directions**2 // 16), cells)
    shares = edges / (edges.mean(axis=(1, 2, 3), keepdims=True) + _FAINTEST)
    colours = _pooled(images.transpose(0, 3, 1, 2), cells)
    return jnp.concatenate([jnp.sqrt(shares), colours @ _OPPONENTS if images.shape[3] == 3 else colours], axis=3)


def _pooled(planes: jax.Array, cells: int) -> jax.Array:
    """`[B, C, H, W]` -> `[B, cells, cells, C]`."""
    return jnp.einsum("bchw,ih,jw->bijc", planes, *(_windows(side, cells) for side in planes.shape[2:]))


def _windows(side: int, cells: int) -> np.ndarray:
    """Gaussians with σ half a cell, so that a small shift makes a small change."""
    distances = (np.arange(side) + 0.5) * cells / side - (np.arange(cells)[:, None] + 0.5)
    # Far tails would be subnormal numbers, which are slow.
    weights = np.where(np.abs(distances) < 4, np.exp(-2 * distances**2), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
