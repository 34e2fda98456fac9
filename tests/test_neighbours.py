import jax
import numpy as np
import pytest

from repjax import neighbours


def unit(rows):
    return np.float32(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def similarities(codes, queries, own):
    values = np.float64(queries) @ codes.T
    values[np.arange(len(own)), own] = np.nan
    return values


@pytest.mark.parametrize(
    ("rows", "length", "queries", "count"),
    [(2, 3, 1, 1), (33, 5, 33, 32), (1000, 8, 7, 3), (5001, 16, 600, 5), (2048, 900, 513, 2)],
)
def test_the_exact_search_equals_brute_force(rows, length, queries, count):
    random = np.random.default_rng(rows)
    codes, own = unit(random.normal(size=(rows, length))), np.append(random.integers(rows, size=queries - 1), rows - 1)
    # Each query's own row would be its nearest, or its farthest.
    asked = unit(codes[own] * random.choice([-1, 1], (queries, 1)) + 0.01 * random.normal(size=(queries, length)))
    near, far = neighbours.exact(codes, asked, own, count)
    values = similarities(codes, asked, own)
    np.testing.assert_array_equal(near, np.argsort(-values, axis=1)[:, :count])
    np.testing.assert_array_equal(far, np.argsort(values, axis=1)[:, :count])


@pytest.mark.parametrize("value", [0, 1])
def test_equal_codes_never_give_the_own_row_or_one_twice(value):
    codes, own = np.full((70, 4), value / 2, "f"), np.arange(70)
    keys = jax.random.split(jax.random.key(0), 70)
    near, far = neighbours.clustered(codes, neighbours.cluster(codes, 5), codes, own, keys, 3)
    for found in (*neighbours.exact(codes, codes, own, 3), near):
        assert all(len({row, *others} & set(own)) == 4 for row, others in zip(own, found.tolist(), strict=True))
    assert (far != own[:, None]).all()


def test_a_million_codes_take_little_memory():
    codes, queries = jax.ShapeDtypeStruct((1_000_000, 64), "f"), jax.ShapeDtypeStruct((4096, 64), "f")
    compiled = neighbours.exact.lower(codes, queries, jax.ShapeDtypeStruct((4096,), "i"), count=5).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 2**29  # All similarities would take 2**34.


def test_the_clustered_search_finds_most_neighbours_and_draws_distant_rows():
    random = np.random.default_rng(0)
    codes, own = (
        unit(random.normal(size=(30, 12))[random.integers(30, size=3000)] + 0.2 * random.normal(size=(3000, 12))),
        np.arange(0, 3000, 7),
    )
    keys = jax.random.split(jax.random.key(0), len(own))
    near, far = map(np.asarray, neighbours.clustered(codes, neighbours.cluster(codes, 30), codes[own], own, keys, 2))
    values = similarities(codes, codes[own], own)
    assert np.mean(near == np.argsort(-values, axis=1)[:, :2]) > 0.8
    assert (near != own[:, None]).all()
    assert np.mean(np.take_along_axis(values, far, axis=1) < np.nanmedian(values, axis=1, keepdims=True)) > 0.95
    assert len(np.unique(far)) > 400
