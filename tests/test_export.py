import jax
import numpy as np
import pytest

import repjax
from tests.helpers import blobs, fabric, patterns, python, python_blocks, sliding

WITHOUT_REPJAX = "import sys; sys.modules.update(dict.fromkeys(['repjax', 'flax', 'optax', 'orbax', 'sklearn']))\n"


def colour(images):
    return np.repeat(np.asarray(images)[..., None], 3, axis=-1)


def call(path, images):
    return jax.device_get(jax.export.deserialize(bytearray(path.read_bytes())).call(images))


def test_the_command_the_api_and_the_export_agree(command, cloth_run, cloth_model, tmp_path):
    out = tmp_path / "model.jax"
    for rate in (0.1, 0.5):
        assert command("export", f"--model={cloth_run}", f"--out={out}", f"--false_alarm_rate={rate}")[0] == 0
    for count, size in [(1, (56, 84)), (7, (61, 90)), (3, (40, 50))]:
        images = colour([fabric(*size, seed) for seed in range(100, 100 + count)])
        exported, expected = call(out, images), cloth_model.score(images, false_alarm_rate=0.5)
        np.testing.assert_allclose(exported["score"], expected.score, rtol=1e-3)
        np.testing.assert_allclose(exported["heatmap"], expected.heatmap, rtol=5e-3)
        np.testing.assert_allclose(exported["p_value"], expected.p_value, rtol=1e-6)
        np.testing.assert_array_equal(exported["is_anomaly"], expected.is_anomaly)
    np.save(tmp_path / "images.npy", images)
    rows = command("score", f"--model={cloth_run}", f"--data={tmp_path}/images.npy")[1].splitlines()[1:]
    assert [float(row.split(",")[1]) for row in rows] == pytest.approx(expected.score)
    assert "score" in python("-c", WITHOUT_REPJAX + python_blocks("docs/export.md"), cwd=tmp_path)


def test_a_grey_model_takes_colour(model, tmp_path):
    model.export(tmp_path / "model.jax")
    images = np.stack([blobs(3, seed) for seed in range(3)], axis=3)
    np.testing.assert_allclose(call(tmp_path / "model.jax", images)["score"], model.score(images).score, rtol=1e-3)


@pytest.mark.parametrize("frames", [0, 2])
def test_a_classifier_and_its_embedding(classifier, tmp_path, frames):
    images, labels = patterns(3, seed=0)
    data = np.stack([colour(images), colour(images)[:, ::-1]], axis=1) if frames else colour(images)
    model = repjax.fit(data, classifier, labels=np.array(["z", "é", "a"])[labels], overrides={"video.frames": frames})
    model.export(tmp_path / "model.jax")
    exported, expected = call(tmp_path / "model.jax", data), model.classify(data)
    probabilities = np.transpose([exported["probabilities"][name] for name in expected.classes])
    np.testing.assert_allclose(probabilities, expected.probabilities, atol=0.01)
    assert np.sum(exported["embedding"] * model.embed(data), axis=1).min() > 0.999


def test_what_cannot_be_exported_is_explained(model, classifier, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(repjax.RepjaxError, match="not an export"):
        model.export(tmp_path / "notes")
    with pytest.raises(repjax.RepjaxError, match="at least 495"):
        model.export(tmp_path / "model.jax", false_alarm_rate=0.01)
    clips, overrides = (
        [sliding(3, right, 0, size=32) for right in (-1, 1)],
        {"video.frames": 2, "video.streams": "flow"},
    )
    with pytest.raises(repjax.RepjaxError, match="flow"):
        repjax.fit(clips, classifier, labels=[0, 1], overrides=overrides, max_steps=1).export(tmp_path / "model.jax")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
