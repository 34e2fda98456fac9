"""Batch normalisation and pooling against Flax's own."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from repjax.nn import BatchNorm
from repjax.nn.pooling import max_pool_2x2
from tests.helpers import assert_close


def pool(x):
    return nn.max_pool(x, (2, 2), (2, 2))


def results(function, *arguments):
    y, pull_back = jax.vjp(function, *arguments)
    return y, pull_back(jnp.cos(jnp.arange(y.size, dtype="f")).reshape(y.shape))


@pytest.mark.parametrize(("train", "groups", "pooled"), [(True, 1, False), (True, 2, True), (False, 1, True)])
def test_batch_norm_matches_flax(train, groups, pooled):
    random = np.random.default_rng(0)
    x = random.normal(1, 2, (4, 5, 6, 3)).astype("f")
    params = {"scale": np.float32([2, -1, 0.5]), "bias": np.float32([0, 1, -1])}
    statistics = {"batch_stats": {"mean": np.float32([1, 0, 2]), "var": np.float32([4, 1, 2])}}
    ours, stock = BatchNorm(train, groups=groups, pooled=pooled), nn.BatchNorm(not train, momentum=0.9)

    def apply(layer, params, x):
        return layer.apply({"params": params} | statistics, x, mutable="batch_stats")

    def expected(params, x):
        y = jnp.concatenate([apply(stock, params, part)[0] for part in jnp.split(x, groups)])
        return pool(y) if pooled else y

    assert_close(results(lambda *each: apply(ours, *each)[0], params, x), results(expected, params, x), 1e-5)
    if groups == 1:
        assert_close(apply(ours, params, x)[1], apply(stock, params, x)[1], 1e-6)


def test_pooling_gives_a_tie_to_one_pixel():
    x = np.random.default_rng(0).integers(2, size=(2, 4, 7, 3)).astype("f")
    assert_close(results(max_pool_2x2, x), results(pool, x), 0)
