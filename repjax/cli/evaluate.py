"""Measure a model on labelled data, and print the metrics as JSON."""

import json

from absl import flags

import repjax
from repjax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_scoring(values)
    options.define_classes(values)


def run(values: flags.FlagValues) -> int:
    options.require(values, "model", "data")
    evaluation = repjax.load(values.model).evaluation(
        values.data,
        values.false_alarm_rate,
        threshold=values.threshold,
        out=values.out,
        normal=values.normal,
        anomalous=values.anomalous,
    )
    print(json.dumps(evaluation.metrics))
    return int(any(evaluation.result.error))
