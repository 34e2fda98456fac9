"""FE-AR as the loop sees it: the classifier alone, both networks on cross-entropy, then their game."""

import functools

from repjax.methods.fe_ar import optimizers, training
from repjax.methods.fe_ar.config import Config, Loss, Schedule
from repjax.methods.fe_ar.model import Model
from repjax.training.protocol import DataShape, Method, Optimizer, Phase


def build(config: Config, data: DataShape) -> Method:
    model = Model(config, data)

    def phase(name: str, schedule: Schedule, loss: Loss, *networks: str) -> Phase:
        steps = config.steps(schedule, data.examples)
        chosen = {network: Optimizer(optimizers.create(config, schedule, steps), (network,)) for network in networks}
        return Phase(name, steps, functools.partial(training.step, model, loss), chosen)

    plain = config.loss.model_copy(update={"objective": "plain"})
    phases = [
        phase("head", config.head, plain, "classifier"),
        phase("pretraining", config.pretraining, plain, "classifier", "generator"),
        phase("adversarial", config.adversarial, config.loss, "classifier", "generator"),
    ]
    outputs = {"classify": model.classify, "embed": model.embed}
    return Method(model.init, [each for each in phases if each.steps], outputs, load_pretrained=model.load_pretrained)
