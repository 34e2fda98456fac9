"""Skip-GANomaly as the loop sees it."""

import functools
import math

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
        variables: Variables = {"params": {}, "batch_stats": {}}
        for (name, network), own_key in zip(networks.items(), jax.random.split(key), strict=True):
            for collection, values in network.init(own_key, jnp.zeros((1, *data.image)), train=False).items():
                variables[collection][name] = values
        return variables

    adam = optax.adam(**config.optimizer.model_dump())
    phase = Phase(
        name="adversarial",
        steps=max(math.ceil(config.epochs * data.examples / config.batch_size), config.min_steps),
        step=functools.partial(training.step, config),
        optimizers={name: Optimizer(adam, (name,)) for name in networks},
    )
    return Method(init, [phase], {"detect": functools.partial(scoring.detect, config)})
