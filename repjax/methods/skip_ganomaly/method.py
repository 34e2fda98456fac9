"""Skip-GANomaly as the loop sees it."""

import functools

import jax
import jax.numpy as jnp
import optax

from repjax.methods.skip_ganomaly import scoring, training
from repjax.methods.skip_ganomaly.config import Config
from repjax.methods.skip_ganomaly.networks import players
from repjax.training.protocol import DataShape, Method, Optimizer, Phase, Variables


def build(config: Config, data: DataShape) -> Method:
    networks = players(config)

    def init(key: jax.Array) -> Variables:
        return networks.init(key, dict.fromkeys(networks.modules, jnp.zeros((1, *data.image))))

    adam = optax.adam(**config.optimizer.model_dump())
    phase = Phase(
        name="adversarial",
        steps=config.steps(data.examples),
        step=functools.partial(training.step, config),
        optimizers={name: Optimizer(adam, (name,)) for name in networks.modules},
    )
    return Method(init, [phase], {"detect": functools.partial(scoring.detect, config)})
