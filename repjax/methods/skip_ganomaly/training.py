"""One step for both players, from one generator pass and two discriminator passes."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from repjax import losses
from repjax.methods.skip_ganomaly.config import Config
from repjax.methods.skip_ganomaly.corruption import corrupt
from repjax.methods.skip_ganomaly.networks import players
from repjax.training.protocol import DEVICE_AXIS, Arrays, Batch, State, Update


def step(config: Config, state: State, batch: Batch, keys: jax.Array, update: Update) -> tuple[State, Arrays]:
    networks = players(config, DEVICE_AXIS)
    x = 2 * batch.inputs - 1
    corrupted = jax.vmap(functools.partial(corrupt, config.corruption))(x, keys)

    def both_losses(params: dict[str, Any]) -> tuple[Arrays, tuple[dict[str, Any], Arrays]]:
        reconstruction, statistics = networks.train("generator", params, state.variables["batch_stats"], corrupted)
        (real_logits, real_features), statistics = networks.train("discriminator", params, statistics, x)
        (fake_logits, fake_features), statistics = networks.train("discriminator", params, statistics, reconstruction)
        terms = {
            "adversarial": losses.generator_loss(fake_logits).mean(),
            "context": losses.context_loss(x, reconstruction).mean(),
            "latent": losses.latent_loss(real_features, fake_features).mean(),
        }
        critic = losses.discriminator_loss(real_logits, fake_logits).mean()
        player_losses = {
            "generator": sum(weight * terms[name] for name, weight in config.loss),
            "discriminator": critic + config.loss.latent * terms["latent"],
        }
        return player_losses, (statistics, terms)

    player_losses, pull_back, by_products = jax.vjp(both_losses, state.variables["params"], has_aux=True)
    statistics, terms = by_products
    for player in networks.modules:
        # The compiler drops whatever only the other player's weights would need.
        (gradients,) = pull_back({name: jnp.full_like(loss, name == player) for name, loss in player_losses.items()})
        state = update(state, player, {player: gradients[player]})
    return state.with_variables(batch_stats=statistics), player_losses | terms
