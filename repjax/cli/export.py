"""Write the model as one file that runs without repjax."""

from absl import flags

import repjax
from repjax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    options.define_verdicts(values)
    flags.DEFINE_string("out", None, "The file to write.", flag_values=values)


def run(values: flags.FlagValues) -> int:
    options.require(values, "model", "out")
    repjax.load(values.model).export(values.out, values.false_alarm_rate, threshold=values.threshold)
    return 0
