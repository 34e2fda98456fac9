"""Print a label and a confidence for each image or video, as CSV."""

import sys

from absl import flags

import repjax
from repjax.cli import options

define = options.define_model_and_data


def run(values: flags.FlagValues) -> int:
    options.require(values, "model", "data")
    from repjax.report import table

    result = repjax.load(values.model).classify(values.data)
    sys.stdout.write(table.of_classification(result))
    return int(any(result.error))
