"""Print a label and a confidence for each image or video, as CSV."""

import sys

from absl import flags

import repjax
from repjax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_model_and_data(values)
    options.define_verdicts(values)


def run(values: flags.FlagValues) -> int:
    options.require(values, "model", "data")
    from repjax.report import table

    result = repjax.load(values.model).classify(values.data, values.false_alarm_rate, threshold=values.threshold)
    sys.stdout.write(table.of_classification(result))
    return int(any(result.error))
