import zipfile

import numpy as np
import pytest

from repjax import RepjaxError
from repjax.data import classes
from repjax.data.sources import open_source
from tests.helpers import blobs, write_images

IMAGES = blobs(4, seed=0)


@pytest.fixture(params=["folder", "zip"])
def tree(request, tmp_path):
    """Makes a folder or a zip of empty files with these names."""

    def make(*names):
        if request.param == "zip":
            with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
                for name in names:
                    archive.writestr(name, b"")
            return tmp_path / "data.zip"
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return make


def listed(data, part="train"):
    return [(item.path.rpartition("/")[2], item.label) for item in open_source(data, part).items]


@pytest.mark.parametrize("top", ["", "tiles/"])
def test_parts_classes_and_masks(tree, top):
    names = "train/good/a.png", "test/good/b.JPG", "test/crack/deeper/c.tif", "ground_truth/crack/c_mask.png"
    data = tree(*(top + name for name in names))
    assert listed(data, "train") == [("a.png", "good")]
    assert listed(data, "test") == [("c.tif", "crack"), ("b.JPG", "good")]
    assert open_source(data, "train").classes == {"good", "crack"}


def test_system_files_are_ignored_and_other_files_are_named(tree, caplog):
    data = tree("a.png", ".b.png", "__MACOSX/._a.png", ".cache/c.png", "Thumbs.db", "photo.heic")
    assert listed(data) == [("a.png", "")]
    assert "skipped 1 file" in caplog.text
    assert "photo.heic" in caplog.text


def test_a_lone_class_is_not_taken_for_a_wrapper(tree):
    assert listed(tree("good/monday/a.png", "good/tuesday/b.png")) == [("a.png", "good"), ("b.png", "good")]


def test_a_stray_test_folder_hides_nothing(tree):
    assert listed(tree("line1/a.png", "test/b.png"), "test") == [("a.png", "line1"), ("b.png", "test")]


def test_fit_never_falls_back_on_the_test_part(tree):
    with pytest.raises(RepjaxError, match="no train part"):
        open_source(tree("test/good/a.png"), "train")


def test_links_are_followed_but_not_in_circles(tmp_path):
    write_images(tmp_path / "elsewhere", IMAGES[:1])
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "good").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "loop").symlink_to(tmp_path / "data")
    assert listed(tmp_path / "data") == [("000.png", "good")]


@pytest.mark.parametrize(
    ("shape", "count", "image"),
    [((5, 6), 1, (5, 6, 1)), ((5, 6, 3), 1, (5, 6, 3)), ((2, 5, 6), 2, (5, 6, 1)), ((2, 5, 6, 4), 2, (5, 6, 3))],
)
def test_array_shapes(shape, count, image):
    assert [item.read().shape for item in open_source(np.zeros(shape, np.uint8), "test").items] == [image] * count


def test_a_list_may_mix_sizes():
    assert [item.read().shape for item in open_source([IMAGES[0], IMAGES[0, :7]], "test").items] == [
        (16, 16, 1),
        (7, 16, 1),
    ]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((2, 3, 8, 8), np.uint8), "channels last"),
        (np.zeros(8, np.uint8), "shape"),
        (np.zeros((0, 8, 8), np.uint8), "no images"),
        (np.full((8, 8), 255.0), r"\[0, 1\]"),
        (np.full((8, 8), np.nan), r"\[0, 1\]"),
        (np.zeros((8, 8), np.int64), "no known scale"),
    ],
)
def test_ambiguous_arrays_are_refused(array, message):
    with pytest.raises(RepjaxError, match=message):
        open_source(array, "train")


def test_array_files(tmp_path):
    np.save(tmp_path / "x.npy", IMAGES)
    np.savez(tmp_path / "plain.npz", x=IMAGES[:2], y=[[1.0], [2.0]])
    np.savez(tmp_path / "split.npz", x_train=IMAGES[:2], y_train=[0, 0], x_test=IMAGES[3:], y_test=[7])
    assert len(listed(tmp_path / "x.npy")) == 4
    assert listed(tmp_path / "plain.npz") == [("0", "1"), ("1", "2")]
    assert open_source(tmp_path / "split.npz", "train").classes == {"0", "7"}
    (item,) = open_source(tmp_path / "split.npz", "test").items
    np.testing.assert_array_equal(item.read()[..., 0] // 257, IMAGES[3])


@pytest.mark.parametrize("name", ["data.zip", "data.npz", "data.npy"])
def test_damaged_containers(tmp_path, name):
    (tmp_path / name).write_bytes(b"nothing of the kind")
    with pytest.raises(RepjaxError, match="damaged"):
        open_source(tmp_path / name, "train")


@pytest.mark.parametrize(
    ("labels", "normal", "anomalous", "expected"),
    [
        (["Good", "Good", "crack", "hole"], None, None, {"Good"}),
        (["ok"] * 4, None, None, {"ok"}),
        ([0, 1, 2, 3], [1, 2], None, {"1", "2"}),
        ([0, 1, 2, 3], 0, None, {"0"}),
        (["good", "cat", "dog", "dog"], None, "dog", {"good", "cat"}),
        (["ok", "ok", "bad", "bad"], None, None, "say which"),
        (["ok", "ok", "crack", "crack"], None, ["crak"], "did you mean crack"),
        (["ok"] * 4, None, ["ok"], "no normal class"),
        (["ok", "ok", "bad", "bad"], ["ok"], ["bad"], "not both"),
    ],
)
def test_normal_classes(labels, normal, anomalous, expected):
    source = open_source(IMAGES, "train", labels)
    if isinstance(expected, set):
        assert classes.normal_for_training(source, normal, anomalous) == expected
    else:
        with pytest.raises(RepjaxError, match=expected):
            classes.normal_for_training(source, normal, anomalous)
