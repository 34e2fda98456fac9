import json

import jax
import numpy as np
import pytest

import repjax
from repjax import RepjaxError, presets
from repjax.data.examples import Examples
from repjax.methods import nre
from repjax.methods.nre import training
from repjax.methods.nre.autoencoder import Autoencoder
from repjax.training import parallel
from repjax.training.protocol import DataShape
from repjax.training.state import initial_state, initial_variables, prepared, sharded_batches
from tests.helpers import assert_close, patterns, write_images

SMALL = {
    "method": "nre",
    "image_size": 16,
    "batch_size": 16,
    "min_steps": 150,
    "network": {"width": 8, "levels": 2, "code": 4},
}
SMALL |= {"pretraining": {"epochs": 1, "learning_rate": 0.01}, "relational": {"epochs": 1}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("nre")
    for seed, part in enumerate(["train", "test"]):
        images, labels = patterns(20, seed)
        for label, name in enumerate(["rows", "$\\checks$", "_columns"]):
            write_images(root / "data" / part / name, images[labels == label])
    repjax.fit(root / "data", SMALL, root / "run")
    return root


def test_codes_tell_the_classes_apart_and_are_plotted(command, folder, tmp_path):
    status, output, _ = command("eval", f"--model={folder}/run", f"--data={folder}/data", f"--out={tmp_path}")
    assert status == 0
    assert json.loads(output).keys() == {"accuracy", "rbf_accuracy"}
    assert json.loads(output)["rbf_accuracy"] > 0.95
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("image/svg") == 1
    model, (images, labels) = repjax.load(folder / "run"), patterns(30, seed=2)
    assert model.evaluate(images, labels=np.random.default_rng(0).permutation(labels))["rbf_accuracy"] < 0.7
    assert model.embed(images).min() >= 0
    assert model.variables.keys() == {"params"}
    with pytest.raises(RepjaxError, match="no class"):
        model.evaluate(images)
    with pytest.raises(RepjaxError, match="too few"):
        model.evaluate(images[:3], labels=labels[:3])


def test_labels_play_no_part_and_a_purifier_reports_its_error(folder):
    images = np.stack([item.read() for item in repjax.data.sources.open_source(folder / "data", "train").items])
    model, expected = repjax.fit(images, SMALL, overrides={"task": "purify"}), repjax.load(folder / "run")
    np.testing.assert_array_equal(model.embed(images), expected.embed(images))
    error = np.abs(model.purify(images) - images / 65535).mean()
    assert model.evaluate(images)["mean_absolute_error"] == pytest.approx(error, rel=1e-4)
    assert error < 0.8 * np.abs(images - images.mean()).mean() / 65535


def test_the_export_embeds_and_purifies(folder, tmp_path):
    model, images = repjax.load(folder / "run"), patterns(1, seed=3)[0][..., None]
    model.export(tmp_path / "model.jax")
    exported = jax.export.deserialize(bytearray((tmp_path / "model.jax").read_bytes())).call(images.repeat(3, axis=3))
    assert_close(exported, {"embedding": model.embed(images), "image": model.purify(images)}, 1e-3)


@pytest.mark.parametrize("exact_up_to", [100, 0], ids=["exact", "clustered"])
def test_the_loss_follows_eq_5_and_its_schedule_under_a_frozen_encoder(exact_up_to):
    changes = {"search.neighbours": 2, "search.exact_up_to": exact_up_to, "search.clusters": 2, "min_steps": 3}
    config = presets.resolve(SMALL, changes | {"relational.final_near": 0.6, "relational.final_far": 0})
    shape, pixels = DataShape((16, 16, 1), 16, 1), np.float32(patterns(6, 0)[0][:16, :16, :16, None] / 255)
    method, model, examples = nre.build(config, shape), Autoencoder(config, shape), Examples(pixels, np.zeros(16, int))
    phase, start = method.phases[1], jax.device_get(initial_variables(method, seed=0))
    state, step = initial_state(phase, prepared(phase, start, examples, 16), (0, 0)), parallel.compile_step(phase)

    def unit_codes(images):
        codes = np.float64(jax.jit(model.encode)(start["params"]["encoder"], images))
        return codes / np.linalg.norm(codes, axis=1, keepdims=True)

    for (near, far), batch in zip(
        [(0.2, 0.3), (0.4, 0.15), (0.6, 0)], sharded_batches(examples, 16, (0, 0), 0), strict=False
    ):
        similarities = (
            unit_codes(jax.jit(method.outputs["purify"])(state.variables, pixels)["image"]) @ unit_codes(pixels).T
        )
        others = np.sort(similarities[~np.eye(16, dtype=bool)].reshape(16, 15))
        expected = (
            (1 - near - far) * (1 - similarities.diagonal())
            + near * (1 - others[:, -2:]).sum(1)
            + far * others[:, :2].sum(1)
        )
        state, metrics = step(state, batch)
        if exact_up_to:
            assert metrics["relational"] == pytest.approx(expected.mean(), rel=1e-4)
        else:  # Its near codes can only be less near, and its far ones less far.
            assert expected.mean() - 1e-5 < metrics["relational"] < 1.3 * expected.mean()
    assert_close(state.variables["bank"]["encoder"], start["params"]["encoder"], 0)


@pytest.mark.parametrize(
    ("task", "channels", "shares"),
    [("context", 1, {1 / 4}), ("split_brain", 1, {1 / 2}), ("split_brain", 3, {1 / 3, 2 / 3})],
)
def test_what_the_rivals_hide(task, channels, shares):
    shape = (8, 12, channels)
    hidden = jax.vmap(lambda key: training._hidden(task, shape, key))(jax.random.split(jax.random.key(0), 400))
    hidden = np.broadcast_to(hidden, (400, *shape))
    assert set(hidden.mean(axis=(1, 2, 3))) == shares
    assert hidden.any(axis=0).all()


def test_a_context_encoder_fills_in_what_it_cannot_see():
    images = patterns(30, seed=0)[0][:, :16, :16] / 255
    holed, errors = images.copy(), []
    holed[:, 4:12, 4:12] = 0
    for task in ("plain", "context"):
        model = repjax.fit(
            images,
            SMALL,
            overrides={"pretraining.task": task, "relational.epochs": 0, "network.levels": 3, "network.code": 16},
        )
        errors.append(np.abs(model.purify(holed) - images)[:, 4:12, 4:12].mean())
    assert errors[1] < 0.9 * errors[0]


def test_impossible_settings_are_explained():
    with pytest.raises(RepjaxError, match="more than 1"):
        presets.resolve("nre_mnist", {"relational.final_near": 0.8})
    with pytest.raises(RepjaxError, match="no neighbours"):
        repjax.fit(patterns(1, 0)[0][0], "nre_mnist")
