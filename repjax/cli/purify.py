"""Replace each image by its reconstruction, and write those as PNG files."""

from absl import flags

import repjax
from repjax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_model_and_data(values)
    flags.DEFINE_string("out", None, "A new or empty folder.", flag_values=values)


def run(values: flags.FlagValues) -> int:
    options.require(values, "model", "data", "out")
    return int(any(repjax.load(values.model).save_purified(values.data, values.out)))
