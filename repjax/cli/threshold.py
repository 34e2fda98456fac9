"""Find the threshold with the best F1 on labelled validation data, and print it as JSON."""

import json

from absl import flags

import repjax
from repjax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_model_and_data(values)
    options.define_classes(values)


def run(values: flags.FlagValues) -> int:
    options.require(values, "model", "data")
    model = repjax.load(values.model)
    print(json.dumps(model.best_threshold(values.data, normal=values.normal, anomalous=values.anomalous)))
    return 0
