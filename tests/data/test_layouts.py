"""CUB and UCF101 as they are distributed, and boxes."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from repjax import RepjaxError
from repjax.config import InputSpec
from repjax.data.sources import open_source
from tests.helpers import blobs, write_images

IMAGES = blobs(2, seed=0)


def listed(data, part, **spec):
    return [(Path(item.path).name, item.label) for item in open_source(data, part, spec=InputSpec(8, **spec)).items]


def cropped(data, part="train"):
    return [item.read()[..., 0] // 257 for item in open_source(data, part, spec=InputSpec(8, boxes=True)).items]


@pytest.mark.parametrize("way", ["folder", "parent", "zip"])
def test_cub(tmp_path, way):
    root = tmp_path / "download" / "CUB_200_2011"
    for name in ("001.Auk", "002.Wren"):
        write_images(root / "images" / name, IMAGES)
    (root / "images.txt").write_text("1 001.Auk/000.png\n2 001.Auk/001.png\n3 002.Wren/000.png\n4 002.Wren/001.png\n")
    (root / "train_test_split.txt").write_text("1 0\n2 1\n3 1\n4 0\n")
    (root / "bounding_boxes.txt").write_text("1 0 0 9 9\n2 2.0 3.0 5.0 7.0\n3 10.0 10.0 99.0 99.0\n4 0 0 9 9\n")
    data = {"folder": root, "parent": root.parent}.get(way) or shutil.make_archive(tmp_path / "cub", "zip", root.parent)
    assert listed(data, "train") == [("001.png", "001.Auk"), ("000.png", "002.Wren")]
    assert listed(data, "test") == [("000.png", "001.Auk"), ("001.png", "002.Wren")]
    inside, overhanging = cropped(data)
    np.testing.assert_array_equal(inside, IMAGES[1, 3:10, 2:7])
    np.testing.assert_array_equal(overhanging, IMAGES[0, 10:, 10:])


@pytest.mark.parametrize("folder", [".", "UCF-101"])
def test_ucf101(tmp_path, folder):
    one, two = "v_HandStand_g01_c01.avi", "v_HandStand_g08_c01.avi"
    for path in (f"UCF-101/HandStand/{one}", f"UCF-101/HandStand/{two}", "ucfTrainTestlist/classInd.txt"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    for split, train, test in [(1, two, one), (2, one, two)]:
        (tmp_path / f"ucfTrainTestlist/trainlist0{split}.txt").write_bytes(f"Handstand/{train} 1\r\n".encode())
        (tmp_path / f"ucfTrainTestlist/testlist0{split}.txt").write_bytes(f"Handstand/{test.lower()}\r\n".encode())
        assert listed(tmp_path / folder, "train", frames=1, split=split) == [(train, "Handstand")]
        assert listed(tmp_path / folder, "test", frames=1, split=split) == [(test, "Handstand")]
    with pytest.raises(RepjaxError, match=r"no trainlist03\.txt"):
        listed(tmp_path / folder, "train", frames=1, split=3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_boxes_from_a_spreadsheet(tmp_path, encoding):
    write_images(tmp_path / "é, ü", IMAGES)
    rows = 'Y,Path ,x,width,height,note\r\n,,,,,\r\n1,"é, ü\\000.png",2,4,5,\r\n\r\n0,"./é, ü/001.png",0,16,8,x\r\n'
    (tmp_path / "boxes.csv").write_bytes(rows.encode(encoding))
    first, second = cropped(tmp_path)
    np.testing.assert_array_equal(first, IMAGES[0, 1:6, 2:6])
    np.testing.assert_array_equal(second, IMAGES[1, :8])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (None, "has none"),
        ("000.png,1,1,4,4", "no row"),
        ("000.png,1,1,4,4\n000.png,1,1,5,5", "two boxes"),
        ("000.png,0.1,0.1,0.5,0.5", "in pixels"),
        ("000.png,20,1,4,4", "outside"),
        ("000.png,1,1,nan,4", "not finite"),
        ("000.png,1,1", "cannot be read"),
    ],
)
def test_faulty_boxes_are_explained(tmp_path, rows, message):
    write_images(tmp_path, IMAGES)
    if rows:
        (tmp_path / "boxes.csv").write_text(f"path,x,y,width,height\n{rows}")
    with pytest.raises(RepjaxError, match=message):
        cropped(tmp_path)
