"""NRE as the loop sees it."""

import functools
import math

import optax

from repjax.errors import RepjaxError
from repjax.methods.nre import scoring, training
from repjax.methods.nre.autoencoder import Autoencoder
from repjax.methods.nre.config import Config
from repjax.training.protocol import DataShape, Method, Optimizer, Phase


def build(config: Config, data: DataShape) -> Method:
    model = Autoencoder(config, data)

    def steps_of(epochs: int) -> int:
        patches_per_step = config.batch_size * model.per_step
        return max(math.ceil(epochs * data.examples * model.grid.count / patches_per_step), config.min_steps)

    def adam(rate: optax.ScalarOrSchedule) -> dict[str, Optimizer]:
        return {"autoencoder": Optimizer(optax.adam(rate), ("encoder", "decoder"))}

    steps = steps_of(config.pretraining.epochs)
    rate = optax.warmup_cosine_decay_schedule(0, config.pretraining.learning_rate, steps // 10, steps)
    phases = [Phase("pretraining", steps, functools.partial(training.pretraining_step, model), adam(rate))]
    if config.relational.epochs:
        if data.examples * model.grid.count < 2:
            raise RepjaxError("one image has no neighbours to learn from; fit on more")
        steps = steps_of(config.relational.epochs)
        step, prepare = (
            functools.partial(training.relational_step, model, steps),
            functools.partial(training.store_codes, model),
        )
        phases.append(Phase("relational", steps, step, adam(config.relational.learning_rate), prepare))
        phases.append(Phase("tidying", prepare=training.drop_codes))
    if config.task != "detect":
        outputs = {"embed": functools.partial(scoring.embed, model), "purify": functools.partial(scoring.purify, model)}
        return Method(model.init, phases, outputs)
    if floor := config.video.place_floor:
        phases.append(Phase("places", prepare=functools.partial(scoring.survey_places, model, floor)))
    return Method(model.init, phases, {"detect": functools.partial(scoring.detect, model)})
