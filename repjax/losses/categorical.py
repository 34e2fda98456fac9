"""Losses on the softmax of `[B, K]` logits, in nats. Each returns `[B]`."""

import functools
import math

import chex
import jax
import jax.numpy as jnp

from repjax.losses._arrays import widen

# Far below what `exp` can tell from 0, yet finite: a class masked with −inf gives 0, not NaN.
_LOG_ZERO = -1e30


def _log_softmax(logits: jax.Array) -> jax.Array:
    return jax.nn.log_softmax(jnp.maximum(widen(logits), _LOG_ZERO))


def _log_probabilities(logits1: jax.Array, logits2: jax.Array) -> tuple[jax.Array, jax.Array]:
    chex.assert_equal_shape([logits1, logits2])
    return _log_softmax(logits1), _log_softmax(logits2)


def _kl(log_p: jax.Array, log_q: jax.Array) -> jax.Array:
    return jnp.sum(jnp.exp(log_p) * (log_p - log_q), axis=-1)


@jax.jit
def cross_entropy(logits: jax.Array, labels: jax.Array, *, smoothing: float = 0.0) -> jax.Array:
    """−log p[label], for `[B]` integer labels. A label outside 0..K−1 gives NaN.

    `smoothing` spreads that share of the target evenly over all classes.
    """
    chex.assert_shape(labels, logits.shape[:-1])
    chex.assert_equal(jnp.issubdtype(labels.dtype, jnp.integer), True, custom_message="labels must be integers")
    log_p = _log_softmax(logits)
    picked = jnp.take_along_axis(log_p, labels[..., None], axis=-1, mode="fill")[..., 0]
    return jnp.where(labels < 0, jnp.nan, -(1 - smoothing) * picked - smoothing * log_p.mean(axis=-1))


@jax.jit
def total_variation(logits1: jax.Array, logits2: jax.Array) -> jax.Array:
    """½ Σ |p₁ − p₂|, between 0 and 1."""
    log_p1, log_p2 = _log_probabilities(logits1, logits2)
    return 0.5 * jnp.sum(jnp.abs(jnp.exp(log_p1) - jnp.exp(log_p2)), axis=-1)


@jax.jit
def kl_divergence(logits1: jax.Array, logits2: jax.Array) -> jax.Array:
    """KL(p₁ ‖ p₂) = Σ p₁ (log p₁ − log p₂). Finite for finite logits, but unbounded."""
    return _kl(*_log_probabilities(logits1, logits2))


@jax.jit
def js_divergence(logits1: jax.Array, logits2: jax.Array) -> jax.Array:
    """½ KL(p₁ ‖ m) + ½ KL(p₂ ‖ m) with m = (p₁ + p₂) / 2, between 0 and log 2."""
    log_p1, log_p2 = _log_probabilities(logits1, logits2)
    log_m = jnp.logaddexp(log_p1, log_p2) - math.log(2)
    return 0.5 * (_kl(log_p1, log_m) + _kl(log_p2, log_m))


DISTANCES = {"tv": total_variation, "kl": kl_divergence, "js": js_divergence}


@functools.partial(jax.jit, static_argnames="distance")
def fe_ar_loss(
    logits1: jax.Array,
    logits2: jax.Array,
    labels: jax.Array,
    weight: float,
    *,
    distance: str = "js",
    smoothing: float = 0.0,
) -> jax.Array:
    """The mean cross-entropy under two dropout masks + `weight` · d(p₁, p₂) (Zhang and He, 2021, eq. 6 and 7).

    The classifier takes a negative weight, and the feature generator a positive one. `distance` is "tv", "kl" or "js".
    KL can be raised without end at no cost in cross-entropy, so a negative weight rewards it only up to log K.
    """
    if distance not in DISTANCES:
        raise ValueError(f"distance must be one of {', '.join(DISTANCES)}, not {distance!r}")
    discrepancy = DISTANCES[distance](logits1, logits2)
    if distance == "kl":
        discrepancy = jnp.minimum(discrepancy, jnp.where(weight < 0, math.log(logits1.shape[-1]), jnp.inf))
    first, second = (cross_entropy(logits, labels, smoothing=smoothing) for logits in (logits1, logits2))
    return (first + second) / 2 + weight * discrepancy
