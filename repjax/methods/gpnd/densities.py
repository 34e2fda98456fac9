"""The terms of log p(x), and fitting their densities to normal data.

log p(x) = ½ logdet(JJᵀ) + Σ log p(zᵢ) + log h(r) − log(the area of a sphere of radius r in N dimensions)

Each p(zᵢ) is a generalised normal. h is a Nakagami density: r² is Gamma(k, θ). With k ≤ N/2, the last two terms
together fall as r grows, at every r. Gaussian noise has k = N/2, and is matched exactly.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln

from repjax.training.protocol import Arrays

# 2 is a normal density. Unbounded, a few examples would fit a box, with no tails.
_SHAPES = 2 ** np.linspace(-1, 2, 49)
_SMALLEST_SCALE = 1e-4
# As a share of the trace: just above float32's rounding of JJᵀ.
_RIDGE = 5e-7


def fit(z: np.ndarray, distance: np.ndarray, dimensions: int) -> dict[str, np.ndarray]:
    """`z` is `[examples, n]`, `distance` holds each r, and `dimensions` is N."""
    location = z.mean(axis=0, dtype=float)
    deviations = np.maximum(np.abs(z - location), _SMALLEST_SCALE)
    scales = np.array([(shape * np.mean(deviations**shape, axis=0)) ** (1 / shape) for shape in _SHAPES])
    normalisers = np.array([math.log(shape) - math.lgamma(1 / shape) - 1 / shape for shape in _SHAPES])
    best = np.argmax(normalisers[:, None] - np.log(scales), axis=0)

    squares = np.maximum(distance.astype(float), _SMALLEST_SCALE) ** 2
    # Within 1.5% of the maximum-likelihood k (Minka, 2002).
    spread = max(np.log(squares.mean()) - np.log(squares).mean(), 1e-12)
    k = min((3 - spread + math.sqrt((spread - 3) ** 2 + 24 * spread)) / (12 * spread), dimensions / 2)
    fitted = {"location": location, "scale": np.choose(best, scales), "shape": _SHAPES[best]}
    return {
        name: np.asarray(value, np.float32) for name, value in (fitted | {"k": k, "theta": squares.mean() / k}).items()
    }


def log_terms(
    encode: Callable[[jax.Array], jax.Array], decode: Callable[[jax.Array], jax.Array], fitted: Any, x: jax.Array
) -> tuple[Arrays, jax.Array, jax.Array]:
    """The four `[B]` terms that sum to log p(x), then z and the reconstruction. `encode` must not mix examples."""
    z, pull_back = jax.vjp(encode, x)
    reconstruction = decode(z)
    dimensions = x[0].size - z.shape[1]
    log_r = jnp.log(jnp.maximum(distance(x, reconstruction), _SMALLEST_SCALE))

    def row(direction: jax.Array) -> jax.Array:
        return pull_back(jnp.broadcast_to(direction, z.shape))[0].reshape(len(x), -1)

    shape, scale, k, theta = (fitted[name] for name in ("shape", "scale", "k", "theta"))
    latent = jnp.log(shape / (2 * scale)) - gammaln(1 / shape) - _power(jnp.abs(z - fitted["location"]) / scale, shape)
    log_gamma_variate = 2 * log_r - jnp.log(theta)
    terms = {
        # A row at a time keeps the backward pass's maps in the cache.
        "jacobian": half_log_determinant(jax.lax.map(row, jnp.eye(z.shape[1], dtype=z.dtype)).swapaxes(0, 1)),
        "latent": latent.sum(axis=1),
        "residual": math.log(2) - log_r + k * log_gamma_variate - _exp(log_gamma_variate) - gammaln(k),
        "sphere": math.lgamma(dimensions / 2)
        - math.log(2)
        - dimensions / 2 * math.log(math.pi)
        - (dimensions - 1) * log_r,
    }
    return terms, z, reconstruction


def distance(x: jax.Array, reconstruction: jax.Array) -> jax.Array:
    return jnp.linalg.norm((x - reconstruction).reshape(len(x), -1), axis=1)


def half_log_determinant(jacobian: jax.Array) -> jax.Array:
    """½ logdet(JJᵀ) of `[B, n, m]`. A lost rank makes it very low, and leaves it finite."""
    gram = jnp.einsum("bim,bjm->bij", jacobian, jacobian, precision="highest")
    ridge = _RIDGE * jnp.trace(gram, axis1=1, axis2=2) + 1e-30
    factor = jnp.linalg.cholesky(gram + ridge[:, None, None] * jnp.eye(gram.shape[1]))
    return jnp.log(jnp.diagonal(factor, axis1=1, axis2=2)).sum(axis=1)


def _power(base: jax.Array, exponent: jax.Array) -> jax.Array:
    return _exp(exponent * jnp.log(base))


def _exp(x: jax.Array) -> jax.Array:
    """Goes on as a straight line where float32 would soon overflow, so that order is kept."""
    return jnp.exp(jnp.minimum(x, 60)) * (1 + jnp.maximum(x - 60, 0))
