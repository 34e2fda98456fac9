"""The anomaly score λ·R + (1 − λ)·L (eq. 5)."""

from typing import Any

import jax
import jax.numpy as jnp

from repjax import losses
from repjax.methods.skip_ganomaly.config import Config
from repjax.methods.skip_ganomaly.corruption import chessboard
from repjax.methods.skip_ganomaly.networks import players
from repjax.training.protocol import Arrays, Variables


def residuals(
    config: Config, variables: Variables, images: jax.Array, *, batch_statistics: bool = False
) -> tuple[jax.Array, jax.Array]:
    """x − x̂, `[B, H, W, C]`, and the latent term L, `[B]`.

    `batch_statistics` makes each result depend on the rest of its batch. It exists to measure that leak.
    """

    networks = players(config)

    def run(name: str, images: jax.Array) -> Any:
        if batch_statistics:
            return networks.train(name, variables["params"], variables["batch_stats"], images)[0]
        return networks.infer(name, variables, images)

    x = 2 * images - 1
    if config.corruption.mask_grid:
        # Each pixel comes from the pass in which it was hidden.
        black = chessboard(config.corruption.mask_grid, x.shape[1:])
        on_black, on_white = (run("generator", jnp.where(hidden, 0, x)) for hidden in (black, ~black))
        reconstruction = jnp.where(black, on_black, on_white)
    else:
        reconstruction = run("generator", x)
    real_features, fake_features = (run("discriminator", each)[1] for each in (x, reconstruction))
    return x - reconstruction, losses.latent_loss(real_features, fake_features)


def detect(config: Config, variables: Variables, images: jax.Array) -> Arrays:
    difference, latent = residuals(config, variables, images)
    heatmap = (jnp.abs(difference) if config.score.error == "l1" else jnp.square(difference)).mean(axis=-1)
    weight = config.score.reconstruction_weight
    return {"score": weight * heatmap.mean(axis=(1, 2)) + (1 - weight) * latent, "heatmap": heatmap}
