"""The patch denoiser as the loop sees it."""

import functools

import jax
import jax.numpy as jnp
import optax

from repjax.methods.patch_denoiser import networks, scoring, training
from repjax.methods.patch_denoiser.config import Config
from repjax.training.protocol import DataShape, Method, Optimizer, Phase, Variables


def build(config: Config, data: DataShape) -> Method:
    def init(key: jax.Array) -> Variables:
        params = networks.create(config).init(key, jnp.zeros((1, config.network.channels())))["params"]
        return {"params": {"denoisers": params}, "seed": jax.random.bits(key)}

    adam = optax.adam(optax.cosine_decay_schedule(config.denoiser.learning_rate, config.denoiser.steps))
    phase = Phase(
        name="denoising",
        steps=config.denoiser.steps,
        step=functools.partial(training.step, config),
        optimizers={"denoisers": Optimizer(adam, ("denoisers",))},
        prepare=functools.partial(training.prepare, config),
    )
    outputs = {"detect": functools.partial(scoring.detect, config)}
    return Method(init, [phase], outputs, held_out=functools.partial(scoring.detect_held_out, config))
