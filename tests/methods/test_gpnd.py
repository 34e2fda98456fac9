import csv
import io
import json

import jax
import numpy as np
import pytest
import scipy.special
from PIL import Image

import repjax
from repjax import RepjaxError, presets
from repjax.methods import gpnd
from repjax.methods.gpnd.autoencoder import Autoencoder
from repjax.training.protocol import DataShape
from repjax.training.state import initial_variables
from tests.helpers import blobs, patterns, write_images

PIXELS = {"method": "gpnd", "image_size": 16, "width": 8, "latents": 4, "batch_size": 16, "epochs": 60}
PIXELS |= {"classifier": "hypothesis", "loss": {"reconstruction": 20}}
NAMES = np.array(["rows", "checks", "columns"])


def known_and_novel(per_class, seed):
    images, labels = patterns(per_class, seed)
    return images, NAMES[labels]


def fit_two_classes(config, out=None, **overrides):
    images, labels = known_and_novel(60, seed=0)
    return repjax.fit(images, config, out, labels=labels, anomalous="checks", overrides=overrides)


@pytest.fixture(scope="module")
def fused_run(tmp_path_factory):
    fit_two_classes(PIXELS, folder := tmp_path_factory.mktemp("gpnd"))
    return folder


@pytest.fixture(scope="module")
def fused(fused_run):
    return repjax.load(fused_run)


def test_it_names_the_class_or_calls_the_image_novel(command, fused_run, fused, tmp_path):
    images, labels = known_and_novel(20, seed=1)
    for name in NAMES:
        write_images(tmp_path / name, images[labels == name])
    status, output, _ = command("classify", f"--model={fused_run}", f"--data={tmp_path}")
    rows = list(csv.DictReader(io.StringIO(output)))
    right = [row["label"] == row["path"].split("/")[-2].replace("checks", "novel") for row in rows]
    assert status == 0
    assert np.mean(right) > 0.9
    metrics = fused.evaluate(tmp_path)
    assert (metrics["accuracy"], metrics["open_set_accuracy"]) == (1, np.mean(right))
    assert not fused.classify(images, threshold=1e30).is_novel.any()


def test_the_terms_add_up_and_the_jacobian_is_the_encoders(fused):
    x = np.random.default_rng(0).random((3, 16, 16, 1), "f")
    result, model = fused.score(x), Autoencoder(fused.config, DataShape((16, 16, 1), 1, 2))
    assert result.terms.keys() == {"prior", "jacobian", "latent", "residual", "sphere"}
    np.testing.assert_allclose(result.score, -scipy.special.logsumexp(sum(result.terms.values()), axis=1), rtol=1e-5)
    of_one = jax.jit(jax.jacrev(lambda image, label: model.encode(fused.variables, image[None], label)[0]))
    variables = jax.tree.map(np.asarray, fused.variables)
    for index, label in [(0, 0), (2, 1)]:
        singular_values = np.linalg.svd(np.float64(of_one(x[index], label)).reshape(4, -1), compute_uv=False)
        assert result.terms["jacobian"][index, label] == pytest.approx(np.log(singular_values).sum(), abs=0.01)
    assert np.exp(result.terms["prior"][0]) == pytest.approx(variables["densities"]["share"])


def test_test_labels_change_no_score_and_no_threshold(fused, tmp_path):
    images, labels = known_and_novel(10, seed=1)
    train = dict(zip(("x_train", "y_train"), known_and_novel(60, seed=0), strict=True))
    np.savez(tmp_path / "data.npz", **train, x_test=images, y_test=np.random.default_rng(0).permutation(labels))
    shuffled = repjax.fit(tmp_path / "data.npz", PIXELS, anomalous="checks").evaluation(tmp_path / "data.npz")
    true = fused.evaluation(images, labels=labels)
    np.testing.assert_array_equal(shuffled.result.score, true.result.score)
    assert shuffled.result.threshold == true.result.threshold
    assert true.metrics["auroc"] > 0.99 > shuffled.metrics["auroc"]
    np.testing.assert_allclose(fused.score(images[7]).score, true.result.score[7], rtol=1e-5)


def test_samples_look_like_their_class(fused):
    for label, sign in [("rows", 1), ("columns", -1)]:
        drawn = fused.sample(20, label)
        down, across = (np.abs(np.diff(drawn, axis=axis)).mean(axis=(1, 2, 3)) for axis in (1, 2))
        assert np.mean(sign * (down - across) > 0) > 0.9
    np.testing.assert_array_equal(fused.sample(3, "columns"), drawn[:3])
    assert len(np.unique([*drawn[:, 0, 0], *fused.sample(20, "columns", seed=1)[:, 0, 0]])) == 40
    with pytest.raises(RepjaxError, match="did you mean rows"):
        fused.sample(1, "row")


def test_the_report_shows_inputs_reconstructions_and_samples(fused, tmp_path):
    fused.score(known_and_novel(2, seed=1)[0], out=tmp_path)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert [strip.split("</div>")[0].count("<img") for strip in html.split('class="strip">')[1:]] == [6, 6, 12, 12]
    assert "samples of columns" in html


def test_the_export_agrees(fused, tmp_path):
    images = np.random.default_rng(0).integers(256, size=(4, 16, 16, 1), dtype=np.uint8)
    expected = fused.score(images)
    fused.export(tmp_path / "model.jax", threshold=(middle := float(np.median(expected.score))))
    exported = jax.export.deserialize(bytearray((tmp_path / "model.jax").read_bytes())).call(images.repeat(3, axis=3))
    np.testing.assert_allclose(exported["score"], expected.score, rtol=1e-3)
    np.testing.assert_array_equal(exported["is_anomaly"], expected.score > middle)
    np.testing.assert_allclose(exported["probabilities"]["rows"], fused.classify(images).probabilities[:, 1], atol=0.02)


def test_purify_keeps_classes_names_and_sizes(command, fused_run, fused, tmp_path):
    image = known_and_novel(1, seed=1)[0][0]
    folder = write_images(tmp_path / "in" / "rows", [image, image[:20]])
    Image.fromarray(image).save(folder / "000.tif")
    (folder / "broken.png").write_text("no picture")
    arguments = "purify", f"--model={fused_run}", f"--data={folder.parent}", f"--out={tmp_path}/out"
    assert command(*arguments)[0] == 1
    written = {path.name: np.asarray(Image.open(path)) for path in (tmp_path / "out" / "rows").iterdir()}
    assert {name: each.shape for name, each in written.items()} == {
        "000.png": (32, 32),
        "000-2.png": (32, 32),
        "001.png": (20, 32),
    }
    np.testing.assert_array_equal(written["000.png"], np.rint(255 * fused.purify(image)))
    assert np.corrcoef(written["000.png"].ravel(), image.ravel())[0, 1] > 0.6
    assert "not an empty folder" in command(*arguments)[2]


@pytest.mark.parametrize("overrides", [{"fusion.enabled": False}, {"classifier": "svm"}], ids=["plain", "fused"])
def test_the_svm_names_the_class(overrides, tmp_path):
    fit_two_classes("detect_small", tmp_path, min_steps=300, batch_size=32, **overrides)
    model, (images, labels) = repjax.load(tmp_path), known_and_novel(20, seed=1)
    hypotheses = 1 + overrides.get("fusion.enabled", True)
    assert model.variables["svm"]["weights"].shape == (16 * hypotheses, 2)
    assert model.evaluate(images, labels=labels)["open_set_accuracy"] > 0.9


@pytest.mark.parametrize("classes", [1, 3, 10, 40])
def test_the_class_centres_start_apart_and_are_not_trained(classes):
    method = gpnd.build(presets.resolve("detect_small", {"width": 2}), DataShape((8, 8, 1), 100, classes))
    variables = initial_variables(method, seed=classes)
    centres = np.asarray(variables["centres"])
    assert np.linalg.norm(centres, 2) == pytest.approx(6, rel=1e-3)
    assert (np.linalg.norm(centres[:, None] - centres, axis=2) + 9 * np.eye(classes)).min() > 1
    assert "centres" not in variables["params"]


def test_detect_small_finds_and_places_spots_tints_and_dimming(command, tmp_path):
    def colour(images, tint=(1, 1, 0.9)):
        return np.uint8(images[..., None] * tint)

    write_images(tmp_path / "data" / "train" / "good", colour(blobs(60, seed=0)))
    new, spotted = blobs(20, seed=1), colour(blobs(20, seed=1, spotted=True))
    kinds = {"good": colour(new), "spot": spotted, "tint": colour(new, (0.9, 1, 1)), "dim": colour(0.8 * new)}
    for name, images in kinds.items():
        write_images(tmp_path / "data" / "test" / name, images)
    data = f"--data={tmp_path}/data"
    assert command("fit", "--config=detect_small", data, f"--out={tmp_path}/run")[0] == 0
    metrics = json.loads(command("eval", data, f"--model={tmp_path}/run")[1])
    assert metrics["recall"] == 1
    assert metrics["false_alarm_rate"] <= 0.2
    model = repjax.load(tmp_path / "run")
    mask = model.score(spotted).mask.mean(axis=0)
    assert mask[3:9, 7:13].sum() > 0.8 * mask.sum() > 0
    with pytest.raises(RepjaxError, match="not classify"):
        model.classify(spotted)


def test_blank_images_and_a_class_of_one_give_finite_scores():
    images, labels = np.zeros((5, 8, 8), np.uint8), [0, 0, 0, 0, 1]
    model = repjax.fit(images, "detect_small", labels=labels, normal=[0, 1], max_steps=3)
    blank, white = model.score(np.uint8([0, 255])[:, None, None] + images[:2]).score
    assert -np.inf < blank < white < np.inf
    np.testing.assert_allclose(model.variables["densities"]["share"], [2 / 3, 1 / 3])
