"""Heat maps and scores from the denoisers' errors."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from repjax import losses
from repjax.methods.patch_denoiser import networks
from repjax.methods.patch_denoiser.config import Config
from repjax.training.protocol import Arrays, Batch, Variables

_CONTEXT_PATCHES = 2.0  # σ


def standardised(variables: Variables, patches: jax.Array) -> jax.Array:
    return (patches.astype(jnp.float32) - variables["scale"]["mean"]) / variables["scale"]["deviation"]


def errors(denoisers: nn.Module, params: Variables, inputs: jax.Array, targets: jax.Array) -> jax.Array:
    """`[..., C]` -> `[folds, ...]`."""
    restored = denoisers.apply({"params": params}, jax.lax.collapse(inputs, 0, -1))
    each = jax.vmap(losses.squared_error, in_axes=(None, 0))(jax.lax.collapse(targets, 0, -1), restored)
    return each.reshape(-1, *targets.shape[:-1])


def detect(config: Config, variables: Variables, inputs: Arrays) -> Arrays:
    return summarise(config, _patch_errors(config, variables, inputs).mean(axis=0))


def detect_held_out(config: Config, variables: Variables, batch: Batch) -> Arrays:
    """Training images, each judged by the denoiser that has seen neither it nor its near-duplicates."""
    own = _patch_errors(config, variables, batch.inputs)[
        variables["fold"][batch.indices], jnp.arange(len(batch.indices))
    ]
    return {"score": summarise(config, own)["score"]}


def _patch_errors(config: Config, variables: Variables, inputs: Arrays) -> jax.Array:
    x = standardised(variables, inputs["patches"])
    return errors(networks.create(config), variables["params"]["denoisers"], x, x)


def summarise(config: Config, error: jax.Array) -> Arrays:
    """`error` is `[B, rows, columns]`. Adding its blur lifts a faint, wide defect above one odd patch."""
    weight = config.score.context_weight
    context = jnp.einsum("ri,bij,cj->brc", _blur(error.shape[1]), error, _blur(error.shape[2]))
    heatmap = (error + weight * context) / (1 + weight)
    flat = jax.lax.collapse(heatmap, 1)
    worst = jax.lax.top_k(flat, min(config.score.worst_patches, flat.shape[1]))[0]
    return {"score": worst.mean(axis=1), "heatmap": heatmap}


def _blur(length: int) -> np.ndarray:
    positions = np.arange(length, dtype=np.float32)
    distances = (positions[:, None] - positions) / _CONTEXT_PATCHES
    weights = np.where(np.abs(distances) <= 4, np.exp(-0.5 * distances**2), 0)
    return weights / weights.sum(axis=1, keepdims=True)
