"""Real TFDS on small builders. `.ci/run` runs this file twice: without TensorFlow, and with it."""

import importlib.util
import io

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

import repjax
from repjax.config import InputSpec
from repjax.data.sources import open_source
from tests.helpers import TINY, blobs

HAS_TENSORFLOW = bool(importlib.util.find_spec("tensorflow"))
needs_tensorflow = pytest.mark.skipif(not HAS_TENSORFLOW, reason="the tfds extra is not installed")
PARTS = {"train": blobs(60, seed=0), "validation": np.concatenate([blobs(5, seed=1), blobs(5, seed=2, spotted=True)])}


def encoded(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return io.BytesIO(file.getvalue())


class SmallBlobs(tfds.core.GeneratorBasedBuilder):
    """Like ImageNet, it keeps the labels of its test split secret. Like CUB, it has boxes."""

    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "image": tfds.features.Image(shape=(16, 16, 1)),
            "label": tfds.features.ClassLabel(names=["good", "spot"]),
            "bbox": tfds.features.BBoxFeature(),
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, _):
        return {split: self._generate_examples(split) for split in ("train", "validation", "test")}

    def _generate_examples(self, split):
        for index, pixels in enumerate(PARTS.get(split, PARTS["train"][:2])):
            label = -1 if split == "test" else int(pixels.max() == 255)
            yield index, {"image": encoded(pixels), "label": label, "bbox": tfds.features.BBox(0.25, 0.5, 0.5, 1.0)}


class SmallClips(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {"video": tfds.features.Video((None, 16, 16, 1)), "label": tfds.features.ClassLabel(names=["a"])}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, _):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        yield 0, {"video": list(map(encoded, PARTS["train"][:6])), "label": 0}


@pytest.fixture(autouse=True)
def _offline(tmp_path, monkeypatch):
    assert tfds.core.utils.gcs_utils._is_gcs_disabled
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setenv("NO_GCE_CHECK", "true")


def pixels(source):
    return np.stack([item.read()[..., 0] // 257 for item in source.items])


def test_a_builder_is_prepared_and_gives_the_model_that_its_files_give(model, capsys):
    fitted = repjax.fit("tfds:small_blobs", TINY)
    np.testing.assert_array_equal(fitted.calibration_scores, model.calibration_scores)
    expected = model.evaluate(PARTS["validation"], labels=["good"] * 5 + ["spot"] * 5)
    assert fitted.evaluate("tfds:small_blobs") == expected
    assert not capsys.readouterr().out


def test_boxes():
    cropped = open_source("tfds:small_blobs", "train", spec=InputSpec(8, boxes=True))
    np.testing.assert_array_equal(pixels(cropped), PARTS["train"][:, 4:8, 8:])


@needs_tensorflow
def test_videos():
    with pytest.raises(repjax.RepjaxError, match="no image feature"):
        open_source("tfds:small_clips", "test")
    (clip,) = open_source("tfds:small_clips", "test", spec=InputSpec(16, frames=2)).items
    np.testing.assert_array_equal(clip.read()[0, ..., 0] // 257, PARTS["train"][[1, 4]])


@needs_tensorflow
def test_data_that_tensorflow_has_prepared():
    SmallBlobs(file_format="tfrecord").download_and_prepare()
    source = open_source("tfds:small_blobs", "test")
    np.testing.assert_array_equal(pixels(source), PARTS["validation"])
    assert [item.label for item in source.items] == ["good"] * 5 + ["spot"] * 5


@pytest.mark.parametrize(
    "name",
    ["mnist", "fashion_mnist", "cifar10", "cifar100", "svhn_cropped", "coil100", "caltech_birds2011", "imagenet2012"],
)
def test_the_papers_data_sets_are_known_and_name_the_extra_that_they_need(name, monkeypatch):
    def download(*_, **__):
        raise ConnectionError("no downloads in tests")

    monkeypatch.setattr(tfds.core.DatasetBuilder, "download_and_prepare", download)
    with pytest.raises(repjax.RepjaxError, match="no downloads" if HAS_TENSORFLOW else r"\[tfds\]"):
        open_source(f"tfds:{name}", "train")


def test_a_misspelt_name():
    with pytest.raises(repjax.RepjaxError, match="did you mean small_blobs"):
        open_source("tfds:small_blob", "train")
