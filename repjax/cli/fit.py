"""Learn a detector or a classifier, and write a run folder. The same command resumes it."""

import logging

from absl import flags

import repjax
from repjax.cli import options

_log = logging.getLogger(__name__)


def define(values: flags.FlagValues) -> None:
    options.define_data(values)
    options.define_config(values, default="detect")
    options.define_classes(values)
    flags.DEFINE_string("out", None, "The run folder: new, empty, or this same run.", flag_values=values)
    flags.DEFINE_integer("seed", 0, "Fixes the weights, the data order and the noise.", flag_values=values)
    flags.DEFINE_integer("max_steps", None, "Caps each training phase.", flag_values=values)


def run(values: flags.FlagValues) -> int:
    options.require(values, "data", "out")
    repjax.fit(
        values.data,
        values.config,
        values.out,
        values.seed,
        overrides=options.overrides(values),
        max_steps=values.max_steps,
        normal=values.normal,
        anomalous=values.anomalous,
    )
    _log.info("the model is in %s", values.out)
    return 0
