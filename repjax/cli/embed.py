"""Write a vector for each image or video to a .npz file."""

from absl import flags

import repjax
from repjax.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_model_and_data(values)
    flags.DEFINE_string("out", None, "A .npz file for the arrays path, embedding and error.", flag_values=values)


def run(values: flags.FlagValues) -> int:
    options.require(values, "model", "data", "out")
    return int(any(repjax.load(values.model).save_embeddings(values.data, values.out)))
