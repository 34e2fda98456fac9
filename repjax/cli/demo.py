"""Learn handwritten zeros, find the other digits among new ones, and write a report."""

import json

from absl import flags

import repjax
from repjax.cli import options

_NORMAL_DIGIT = 0
_ODD_ONES = 40


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", "repjax-demo", "A folder for scores.csv and report.html.", flag_values=values)


def run(values: flags.FlagValues) -> int:
    options.require(values, "out")
    import numpy as np
    from sklearn.datasets import load_digits

    from repjax import report

    report.free_folder(values.out)
    digits = load_digits()
    images = digits.images / digits.images.max()
    shuffled = np.random.default_rng(0).permutation(len(images))
    is_normal = digits.target[shuffled] == _NORMAL_DIGIT
    unseen, train = np.split(shuffled[is_normal], [is_normal.sum() // 3])
    test = np.concatenate([unseen, shuffled[~is_normal][:_ODD_ONES]])

    model = repjax.fit(images[train], "detect_small", labels=digits.target[train])
    print(json.dumps(model.evaluate(images[test], labels=digits.target[test], out=values.out)))
    return 0
