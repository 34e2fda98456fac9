"""The step and the score against the paper's equations, written out with stock Flax layers."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from repjax.methods import skip_ganomaly
from repjax.methods.skip_ganomaly import corruption
from repjax.methods.skip_ganomaly.config import Config, Corruption
from repjax.training.protocol import DataShape
from repjax.training.state import initial_variables
from tests.helpers import assert_close, step_once


def build(size=32, channels=3, **fields):
    return skip_ganomaly.build(Config(image_size=size, **fields), DataShape((size, size, channels), 640, 1))


def convolve(x, params, transposed=False):
    kernel = params["kernel"] if len(params["kernel"]) == 4 else jnp.pad(params["kernel"], [(1, 1)] * 2 + [(0, 0)] * 2)
    if transposed:
        layer = nn.ConvTranspose(kernel.shape[2], (4, 4), (2, 2), transpose_kernel=True, use_bias="bias" in params)
    else:
        layer = nn.Conv(kernel.shape[3], (4, 4), 2, padding=1, use_bias=False)
    return layer.apply({"params": params | {"kernel": kernel}}, x)


def normalise(x, name, params, statistics):
    if name not in params:
        return x
    mean, variance = (
        (statistics[name]["mean"], statistics[name]["var"]) if statistics else (x.mean((0, 1, 2)), x.var((0, 1, 2)))
    )
    return (x - mean) / jnp.sqrt(variance + 1e-5) * params[name]["scale"] + params[name]["bias"]


def generate(params, x, statistics=None, level=0):
    """The U-Net for 32×32 images, as nested blocks."""
    inner = convolve(nn.leaky_relu(x, 0.2) if level else x, params[f"down_{level}"])
    inner = normalise(inner, f"down_norm_{level}", params, statistics)
    if level < 4:
        inner = generate(params, inner, statistics, level + 1)
    up = normalise(convolve(nn.relu(inner), params[f"up_{level}"], True), f"up_norm_{level}", params, statistics)
    return jnp.concatenate([x, up], -1) if level else jnp.tanh(up)


def discriminate(params, x, statistics=None):
    for level in range(3):
        x = nn.leaky_relu(
            normalise(convolve(x, params[f"down_{level}"]), f"down_norm_{level}", params, statistics), 0.2
        )
    features = x.reshape(len(x), -1) @ params["features"]["kernel"]
    return features @ params["logit"]["kernel"], features


def paper_losses(generator, discriminator, x):
    reconstruction = generate(generator, x)
    (real, real_features), (fake, fake_features) = (discriminate(discriminator, each) for each in (x, reconstruction))
    latent = jnp.mean((real_features - fake_features) ** 2)
    entropy = optax.sigmoid_binary_cross_entropy
    return {
        "generator": entropy(fake, 1).mean() + 50 * jnp.abs(x - reconstruction).mean() + latent,
        "discriminator": entropy(real, 1).mean() + entropy(fake, 0).mean() + latent,
    }


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    with jax.enable_x64(request.param == "float64"):
        yield request.param


def test_the_papers_step_matches_stock_layers_and_separate_gradients(dtype):
    method, images = build(), np.random.default_rng(0).random((4, 32, 32, 3), dtype)
    variables = jax.tree.map(lambda leaf: leaf.astype(dtype), initial_variables(method, seed=0))
    gradients, _, metrics = step_once(method.phases[0], variables, images)
    arguments = variables["params"]["generator"], variables["params"]["discriminator"], 2 * images - 1
    for position, player in enumerate(["generator", "discriminator"]):
        function = jax.value_and_grad(lambda *arguments, player=player: paper_losses(*arguments)[player], position)
        value, expected = jax.jit(function)(*arguments)
        assert metrics[player] == pytest.approx(float(value), rel=1e-5)
        # In float32, rounding puts the odd activation on the other side of a ReLU.
        assert_close(gradients[player], expected, 5e-3 if dtype == "float32" else 1e-9)


def test_the_networks_have_the_papers_sizes_and_initialisation():
    method = build()
    params = initial_variables(method, seed=0)["params"]
    down = 16 * (3 * 64 + 64 * 128 + 128 * 256 + 256 * 512) + 4 * 512 * 512 + 2 * (128 + 256 + 512)
    up = 4 * 512 * 512 + 16 * (1024 * 256 + 512 * 128 + 256 * 64 + 128 * 3) + 2 * (512 + 256 + 128 + 64) + 3
    assert optax.tree.size(params["generator"]) == down + up
    critic = 16 * (3 * 64 + 64 * 128 + 128 * 256) + 2 * (128 + 256) + 16 * 256 * 100 + 100
    assert optax.tree.size(params["discriminator"]) == critic
    assert params["generator"]["up_2"]["kernel"].std() == pytest.approx(0.02, rel=0.01)
    assert method.phases[0].steps == 25 * 640 // 64


@pytest.mark.parametrize(("error", "power", "grid"), [("l1", 1, 0), ("l2", 2, 0), ("l1", 1, 2)])
def test_the_score_is_equation_5_with_running_statistics(error, power, grid):
    method = build(width=4, score={"error": error, "reconstruction_weight": 0.7}, corruption={"mask_grid": grid})
    random = np.random.default_rng(0)
    shapes = jax.eval_shape(method.init, jax.random.key(0))
    variables = {
        "params": jax.tree.map(lambda leaf: random.normal(0, 0.2, leaf.shape).astype("f"), shapes["params"]),
        "batch_stats": jax.tree.map(lambda leaf: random.uniform(0.1, 1, leaf.shape).astype("f"), shapes["batch_stats"]),
    }
    images = random.random((3, 32, 32, 3), "f")

    def run(network, name, x):
        return jax.jit(network)(variables["params"][name], x, variables["batch_stats"][name])

    x = 2 * images - 1
    diagonal = np.kron(np.eye(2), np.ones((16, 16)))[..., None]
    masks = [(1 - diagonal, diagonal), (diagonal, 1 - diagonal)] if grid else [(1, 1)]
    reconstruction = sum(kept * run(generate, "generator", shown * x) for shown, kept in masks)
    real, fake = (run(discriminate, "discriminator", each)[1] for each in (x, reconstruction))
    heatmap = (np.abs(x - reconstruction) ** power).mean(-1)
    expected = {"score": 0.7 * heatmap.mean((1, 2)) + 0.3 * ((real - fake) ** 2).mean(1), "heatmap": heatmap}
    assert_close(jax.jit(method.outputs["detect"])(variables, images), expected, 1e-5)


@pytest.mark.parametrize(("size", "channels"), [(8, 1), (9, 3), (28, 1), (100, 3), (256, 1)])
def test_any_size_works(size, channels):
    method = build(size, channels)
    variables = jax.eval_shape(method.init, jax.random.key(0))
    outputs = jax.eval_shape(method.outputs["detect"], variables, jnp.zeros((2, size, size, channels)))
    assert (outputs["score"].shape, outputs["heatmap"].shape) == ((2,), (2, size, size))


def test_noise_has_the_asked_spread_and_masks_hide_half_the_cells():
    keys, image = jax.random.split(jax.random.key(0), 200), jnp.ones((8, 8, 3))
    noisy = jax.vmap(lambda key: corruption.corrupt(Corruption(noise=0.2), image, key))(keys)
    assert (float(noisy.mean()), float(noisy.std())) == pytest.approx((1, 0.2), abs=0.005)
    cells = jax.vmap(lambda key: corruption.corrupt(Corruption(mask_grid=4), image, key))(keys).reshape(200, 4, 2, 4, 6)
    assert set(np.unique(cells.mean((2, 4)))) == {0, 1}
    assert cells.mean() == pytest.approx(0.5, abs=0.03)
