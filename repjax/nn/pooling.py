"""Max-pooling with a gradient in one pass. XLA:CPU's own is a scatter."""

import jax
import jax.numpy as jnp
import numpy as np

_CORNERS = np.arange(4, dtype=np.int32).reshape(2, 1, 2, 1)


def max_pool_2x2(x: jax.Array, lowest: jax.Array | bool = False) -> jax.Array:
    """Halves an NHWC map, rounding down. The channels that `lowest` marks take their minima instead."""
    batch, height, width, channels = x.shape
    cells = x[:, : height // 2 * 2, : width // 2 * 2].reshape(batch, height // 2, 2, width // 2, 2, channels)
    return _pool(cells, jnp.where(lowest, -1, 1).astype(x.dtype))


def _forward(cells: jax.Array, sign: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Also the corner that wins each cell: of equals, the first."""
    first, second, third, fourth = (sign * cells[:, :, row, :, column] for row in range(2) for column in range(2))
    top, bottom = jnp.maximum(first, second), jnp.maximum(third, fourth)
    winner = jnp.where(top >= bottom, jnp.where(first >= second, 0, 1), jnp.where(third >= fourth, 2, 3))
    return sign * jnp.maximum(top, bottom), winner


def _backward(winner: jax.Array, cotangent: jax.Array) -> tuple[jax.Array, None]:
    return jnp.where(winner[:, :, None, :, None] == _CORNERS, cotangent[:, :, None, :, None], 0), None


_pool = jax.custom_vjp(lambda cells, sign: _forward(cells, sign)[0])
_pool.defvjp(_forward, _backward)
