"""The fit that every method goes through here."""

import pkgutil

import pytest

import repjax
from repjax import methods, presets
from tests.helpers import patterns

STEPS = 4
every_method = pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(methods.__path__)])


def fit(config, out):
    images, labels = patterns(17, seed=0)
    normal = {"normal": [0, 1]} if presets.resolve(config).task == "detect" else {}
    return repjax.fit(images, config, out, seed=3, max_steps=STEPS, labels=labels, **normal)
