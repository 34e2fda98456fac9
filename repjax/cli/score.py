"""Print a score, a p-value and a verdict for each image, as CSV."""

import sys

from absl import flags

import repjax
from repjax.cli import options

define = options.define_scoring


def run(values: flags.FlagValues) -> int:
    options.require(values, "model", "data")
    from repjax.report import table

    detection = repjax.load(values.model).score(
        values.data, values.false_alarm_rate, threshold=values.threshold, out=values.out
    )
    sys.stdout.write(table.of_detection(detection))
    return int(any(detection.error))
