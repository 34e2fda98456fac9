"""GPND as the loop sees it."""

import functools

import optax

from repjax.methods.gpnd import scoring, training
from repjax.methods.gpnd.autoencoder import Autoencoder
from repjax.methods.gpnd.config import Config
from repjax.training.protocol import DataShape, Method, Optimizer, Phase, Sampler

# The paper divides the rate by 4 after 30 and 60 of its 80 epochs.
_RATE_DROPS = (3 / 8, 6 / 8)


def build(config: Config, data: DataShape) -> Method:
    model, steps, settings = Autoencoder(config, data), config.steps(data.examples), config.optimizer
    rate = optax.piecewise_constant_schedule(settings.learning_rate, {int(at * steps): 1 / 4 for at in _RATE_DROPS})
    trained = {
        "latent_critic": ("latent_critic",),
        "autoencoder": ("encoder", "decoder") + ("image_embedding",) * config.fusion.enabled,
    }
    if config.loss.image_adversarial:
        trained |= {"image_critic": ("image_critic",), "generator": ("decoder",)}
    optimizers = {name: Optimizer(optax.adam(rate, settings.b1, settings.b2), parts) for name, parts in trained.items()}
    phases = [
        Phase("adversarial", steps, functools.partial(training.step, model), optimizers, model.space.prepare),
        Phase("densities", prepare=functools.partial(scoring.fit_densities, model)),
    ]
    outputs = {"detect": functools.partial(scoring.detect, model), "embed": functools.partial(scoring.embed, model)}
    if data.classes > 1:
        outputs["classify"] = outputs["detect"]
        if config.classifier == "svm" or not config.fusion.enabled:
            phases.append(Phase("svm", prepare=functools.partial(scoring.fit_svm, model)))
    if config.space != "pixels":
        return Method(model.init, phases, outputs)
    outputs["purify"] = functools.partial(scoring.reconstruct, model)
    sampler = Sampler(functools.partial(scoring.sample, model), by_class=model.hypotheses == data.classes)
    return Method(model.init, phases, outputs, sampler=sampler)
