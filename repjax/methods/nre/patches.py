"""A grid of patches that covers a picture. A whole image is a grid of one."""

import math

import jax
import jax.numpy as jnp
import numpy as np

# A heat map has a cell for every so many pixels a side.
_HEAT_CELL = 8


class Grid:
    def __init__(self, picture: tuple[int, ...], patch: tuple[int, ...], stride: int) -> None:
        self.picture, self.shape = picture, (*patch, picture[2])
        self.tops, self.lefts = (
            np.rint(np.linspace(0, spare, math.ceil(spare / stride) + 1)).astype(np.int32)
            for spare in np.subtract(picture[:2], patch)
        )
        self.count = len(self.tops) * len(self.lefts)

    def cut(self, pictures: jax.Array, places: jax.Array | None = None) -> jax.Array:
        """`[B, H, W, C]` and `[B, n]` places, or all -> `[B·n, h, w, C]`."""
        if self.count == 1:
            return pictures
        places = jnp.tile(jnp.arange(self.count), (len(pictures), 1)) if places is None else places

        def one(picture: jax.Array, place: jax.Array) -> jax.Array:
            row, column = jnp.divmod(place, len(self.lefts))
            corner = jnp.asarray(self.tops)[row], jnp.asarray(self.lefts)[column], jnp.int32(0)
            return jax.lax.dynamic_slice(picture, corner, self.shape)

        return jax.lax.collapse(jax.vmap(jax.vmap(one, (None, 0)))(pictures, places), 0, 2)

    def spread(self, values: jax.Array) -> jax.Array:
        """`[B, rows, columns]` at the patches' centres -> a map whose cells cover the picture evenly."""

        def interpolation(starts: np.ndarray, axis: int) -> np.ndarray:
            side, cells = self.picture[axis], math.ceil(self.picture[axis] / _HEAT_CELL)
            positions, centres = (np.arange(cells) + 0.5) * side / cells, starts + self.shape[axis] / 2
            return np.array([np.interp(positions, centres, one) for one in np.eye(len(starts))], np.float32)

        return jnp.einsum("brc,ri,cj->bij", values, interpolation(self.tops, 0), interpolation(self.lefts, 1))
