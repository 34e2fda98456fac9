import dataclasses
import functools
import json

import chex
import jax
import numpy as np
import pytest

import repjax
from repjax import losses, presets
from repjax.methods import fe_ar
from repjax.methods.fe_ar import augmentation
from repjax.methods.fe_ar.model import Model
from repjax.nn import backbones
from repjax.training import parallel
from repjax.training.protocol import Batch, DataShape
from repjax.training.state import initial_state, initial_variables
from tests.helpers import assert_close, patterns, step_once, write_images

SMALL = {
    "method": "fe_ar",
    "image_size": 16,
    "width": 4,
    "batch_size": 16,
    "classifier": {"width": 32},
    "augmentation": {"shift": 1},
    "pretraining": {"epochs": 30, "learning_rate": 3e-3},
    "adversarial": {"epochs": 10, "learning_rate": 3e-4},
}
IMAGES, LABELS = np.random.default_rng(0).random((16, 16, 16, 3), "f"), np.arange(16, dtype="i") % 3
SHAPE = DataShape((16, 16, 3), 16, 3)


def last_phase(**overrides):
    method = fe_ar.build(presets.resolve(SMALL, overrides), SHAPE)
    variables = jax.device_get(initial_variables(method, 0))
    variables["params"]["classifier"]["out"]["kernel"] = 30 * variables["params"]["classifier"]["out"]["kernel"]
    return method.phases[-1], variables


@pytest.mark.parametrize(("player", "other", "sign"), [("classifier", "generator", 1), ("generator", "classifier", -1)])
@pytest.mark.parametrize("distance", ["js", "kl", "tv"])
def test_each_update_moves_the_discrepancy_its_way_and_only_its_own_network(distance, player, other, sign):
    phase, variables = last_phase(**{"loss.distance": distance, "loss.weight": 100})

    def one_update(state, batch, keys, update):
        return phase.step(
            state, batch, keys, lambda state, name, g: update(state, name, g) if name == player else state
        )

    step, batch = parallel.compile_step(dataclasses.replace(phase, step=one_update)), Batch(IMAGES, LABELS, LABELS)
    state, before = step(initial_state(phase, variables, (0, 0)), parallel.shard(batch))
    changed = jax.device_get(state.variables)
    # A new state has the same keys, so the same crops and masks.
    _, after = step(initial_state(phase, changed, (0, 0)), parallel.shard(batch))
    assert sign * (after["discrepancy"] - before["discrepancy"]) > 1e-3 * before["discrepancy"] > 0
    chex.assert_trees_all_equal(changed["params"][other], variables["params"][other])


def test_the_objectives_are_sums_of_the_same_two_terms():
    plain, both, adr, r_drop = (
        step_once(*last_phase(**{"loss.objective": name, "loss.weight": 5}), IMAGES, LABELS)[0]
        for name in ("plain", "fe_ar", "adr", "r_drop")
    )
    assert_close(adr["classifier"], both["classifier"], 1e-5)
    assert_close(jax.tree.map(np.add, plain["generator"], adr["generator"]), both["generator"], 1e-4)
    assert_close(r_drop["generator"], both["generator"], 1e-4)
    halfway = jax.tree.map(lambda a, b: (a + b) / 2, both["classifier"], r_drop["classifier"])
    assert_close(halfway, plain["classifier"], 1e-4)


def test_raising_kl_is_rewarded_only_up_to_a_bound():
    first, labels = np.float32([[1, 0, 0]]), np.array([0])
    near, far = (np.float32([[1, 0, -gap]]) for gap in (30, 1e4))
    raised, lowered = (
        functools.partial(losses.fe_ar_loss, first, labels=labels, weight=w, distance="kl") for w in (-1, 1)
    )
    assert raised(near) == pytest.approx(raised(far))
    assert lowered(far) > 1000


def test_views_are_crops_of_the_reflected_image_and_say_when_they_are_mirrored():
    config = presets.resolve(SMALL, {"image_size": 9, "augmentation.crop": 8})
    image = IMAGES[0, :9, :9]
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)), "reflect")
    crops = [padded[top : top + 8, left : left + 8] for top in range(4) for left in range(4)]
    expected = {(crop[:, :: 1 - 2 * flip].tobytes(), flip) for crop in crops for flip in (False, True)}
    view = functools.partial(augmentation.random_view, config, image=jax.numpy.asarray(image))
    views, mirrored = jax.device_get(jax.vmap(view)(jax.random.split(jax.random.key(0), 400)))
    assert {(each.tobytes(), flip) for each, flip in zip(views, mirrored.tolist(), strict=True)} == expected


def test_the_kl_variant_trains_to_the_end_and_every_command_works(command, tmp_path):
    for part, seed in [("train", 0), ("test", 1)]:
        images, labels = patterns(16, seed)
        for label, name in enumerate(["rows", "checks", "columns"]):
            write_images(tmp_path / "data" / part / name, images[labels == label])
    overrides = {"loss.distance": "kl", "adversarial.epochs": 100, "adversarial.learning_rate": 3e-3}
    model = repjax.fit(tmp_path / "data", SMALL, tmp_path / "run", overrides=overrides)
    flags = f"--model={tmp_path}/run", f"--data={tmp_path}/data"
    assert json.loads(command("eval", *flags)[1])["accuracy"] > 0.9
    assert command("classify", *flags)[1].splitlines()[1].split(",")[1] == "checks"
    assert command("embed", *flags, f"--out={tmp_path}/codes.npz")[0] == 0
    assert np.load(tmp_path / "codes.npz")["embedding"].shape == (48, 2 * 2 * 16)
    model.export(tmp_path / "file")
    exported = jax.export.deserialize(bytearray((tmp_path / "file").read_bytes())).call(images[..., None].repeat(3, 3))
    found = np.transpose([exported["probabilities"][name] for name in model.record.classes])
    np.testing.assert_allclose(found, model.classify(images).probabilities, atol=1e-3)


def test_classify_small_tells_a_shape_from_its_mirror_image():
    random, labels = np.random.default_rng(0), np.arange(120) % 2
    letter = np.zeros((16, 16))
    letter[2:14, 4:6] = letter[8:14, 4:11] = 150
    images = np.uint8(np.array([letter, letter[:, ::-1]])[labels] + random.integers(100, size=(120, 16, 16)))
    overrides = {"image_size": 16, "width": 2, "batch_size": 16, "min_steps": 150}
    model = repjax.fit(images[:80], "classify_small", labels=labels[:80], overrides=overrides)
    result = model.classify(images[80:])
    assert (result.label.astype(int) == labels[80:]).all()
    assert result.confidence.min() > 0.7


def test_a_backbone_starts_from_its_weights_and_waits_for_the_head(weights):
    images, labels = patterns(6, seed=0)
    settings = {
        "generator": "backbone",
        "image_size": 32,
        "backbone.name": "resnet18",
        "backbone.weights": str(weights),
    }
    only_head = {"head.epochs": 2, "pretraining.epochs": 0, "adversarial.epochs": 0}
    model = repjax.fit(images, SMALL, labels=labels, overrides=settings | only_head)
    expected = backbones.load_weights("resnet18", source=weights)
    chex.assert_trees_all_equal(jax.device_get(model.variables["params"]["generator"]["backbone"]), expected)


def test_the_papers_vgg_keeps_its_own_hidden_layers(monkeypatch):
    shapes = backbones.create("vgg16", ["fc7"]).parameter_shapes()
    monkeypatch.setattr(backbones, "load_weights", lambda *_: jax.tree.map(lambda x: np.empty(x.shape, "i1"), shapes))
    model = Model(presets.resolve("fe_ar_cub"), DataShape((256, 256, 3), 64, 200))
    initial = jax.eval_shape(model.init, jax.random.key(0))
    loaded = model.load_pretrained(initial)
    chex.assert_trees_all_equal_shapes(loaded, initial)
    assert [layer["kernel"].dtype for layer in loaded["params"]["classifier"].values()] == ["i1", "i1", "f4"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"generator": "vgg"}, "at least 32"),
        ({"backbone.name": "resnet18"}, "only used if"),
        ({"augmentation.crop": 20}, "must fit"),
        ({"pretraining.epochs": 0, "adversarial.epochs": 0}, "not all be 0"),
    ],
)
def test_settings_that_cannot_work_are_refused(overrides, message):
    with pytest.raises(repjax.RepjaxError, match=message):
        presets.resolve(SMALL, overrides)
