"""The files that people really have, through a fitted model."""

import csv
import io
import os
import struct
import unicodedata
import zipfile
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import repjax
from repjax.config import InputSpec
from repjax.data import images, limits, loading
from repjax.data.sources import open_source
from repjax.report import table
from tests.helpers import TINY, blobs, python, sliding, write_video

GREY = np.repeat(blobs(1, seed=4)[0], 2, axis=1)[:, 3:]
COLOUR = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype=np.uint8)


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def read(path):
    return open_source(path, "test").items[0].read()


def test_one_picture_has_one_score_however_it_is_stored(model, tmp_path):
    picture, deep = Image.fromarray(GREY), GREY * np.uint16(257)
    for suffix in ("png", "bmp", "tif", "webp"):
        for mode in ("L", "RGB", "RGBA", "P"):
            picture.convert(mode).save(tmp_path / f"{mode}.{suffix}", lossless=True)
    for suffix in ("png", "tif", "webp"):
        for orientation, stored in {3: np.rot90(GREY, 2), 6: np.rot90(GREY), 8: np.rot90(GREY, -1)}.items():
            Image.fromarray(stored).save(tmp_path / f"{orientation}.{suffix}", exif=exif(orientation), lossless=True)
    for channels, planes in enumerate([[deep], [deep, 0 * deep - 1], [deep] * 3, [deep] * 3 + [0 * deep - 1]], 1):
        (tmp_path / f"deep{channels}.png").write_bytes(imagecodecs.png_encode(np.dstack(planes)))
    tifffile.imwrite(tmp_path / "big-endian.tiff", deep, byteorder=">")
    tifffile.imwrite(tmp_path / "planes.tiff", np.stack([deep] * 3), photometric="rgb", planarconfig="separate")
    turned = np.dstack([np.rot90(deep)] * 3)
    tifffile.imwrite(tmp_path / "turned.tiff", turned, compression="lzw", extratags=[(0x0112, "H", 1, 6)])
    picture.convert("CMYK").save(tmp_path / "cmyk.tif")
    for name in ("UPPER.PNG", "with  spaces .Png", "плитка 瓷砖 🧱.png"):
        picture.save(tmp_path / name, "png")
    result = model.score(tmp_path)
    assert dict(zip(result.path, result.error, strict=True)) == {str(path): "" for path in tmp_path.iterdir()}
    arrays = GREY, GREY[None], GREY[None, ..., None], np.dstack([GREY] * 3), GREY / 255, np.float32(GREY / 255)
    scores = [*result.score, *(model.score(array).score[0] for array in arrays)]
    np.testing.assert_allclose(scores, scores[0], rtol=1e-5)


def test_a_cmyk_jpeg_keeps_its_colours(tmp_path):
    Image.fromarray(COLOUR).convert("CMYK").save(tmp_path / "print.jpg", quality=100)
    np.testing.assert_allclose(read(tmp_path / "print.jpg") / 257, COLOUR, atol=4)


@pytest.mark.parametrize(("suffix", "encode"), [("png", imagecodecs.png_encode), ("tif", imagecodecs.tiff_encode)])
def test_deep_colour_keeps_its_low_bits(tmp_path, suffix, encode):
    deep = COLOUR * np.uint16(16) + 7
    (tmp_path / f"deep.{suffix}").write_bytes(encode(deep))
    np.testing.assert_array_equal(read(tmp_path / f"deep.{suffix}"), deep)


def test_twelve_bits_get_one_scale_when_the_model_is_fitted(tmp_path):
    def twelve(pixels):
        return np.uint16(np.rint(pixels * (4095 / 255)))

    repjax.fit(twelve(blobs(40, seed=0)), TINY, tmp_path, max_steps=3)
    model, bright = repjax.load(tmp_path), blobs(3, seed=1)
    assert model.record.bits == 12
    expected = repjax.fit(blobs(40, seed=0), TINY, max_steps=3)
    for pixels in (bright, bright // 8):
        np.testing.assert_allclose(model.score(twelve(pixels)).score, expected.score(pixels).score, rtol=0.02)
        np.testing.assert_allclose(model.score(twelve(pixels)).score, model.score(pixels).score, rtol=1e-3)


@pytest.mark.parametrize(
    ("peak", "given", "bits"), [(1000, None, 10), (4095, None, 12), (4096, None, 14), (50000, None, 16), (1000, 16, 16)]
)
def test_the_scale_suits_the_brightest_image_wherever_it_stands(peak, given, bits):
    stack = blobs(50, seed=0).astype(np.uint16)
    stack[31, 0, 0] = peak
    loaded = loading.load(open_source(stack, "train").items, [""], InputSpec(16), bits=given)
    assert loaded.bits == bits
    np.testing.assert_allclose(images.to_unit_range(loaded.examples.take())[..., 0], stack / (2**bits - 1), atol=1e-5)


def test_three_planes_are_not_taken_for_three_images_without_a_word(caplog):
    assert len(open_source(np.moveaxis(COLOUR, 2, 0), "test").items) == 3
    assert "channels last" in caplog.text


def test_a_zips_names_are_those_of_its_folder(tmp_path, caplog):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive, pytest.warns(UserWarning, match="Duplicate"):
        for name in ("top/cafe??/a.png", "top/good/b.png", "top/good/b.png"):
            archive.writestr(name, b"")
    # As macOS writes it: UTF-8 without the flag that says so, and the accent apart.
    accent = unicodedata.normalize("NFD", "é")[1].encode()
    (tmp_path / "data.zip").write_bytes((tmp_path / "data.zip").read_bytes().replace(b"e??", b"e" + accent))
    assert open_source(tmp_path / "data.zip", "train").classes == {"café", "good"}
    assert "same name" in caplog.text


def test_a_broken_link_and_a_pipe_get_rows(model, tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.png")
    (tmp_path / "b.png").symlink_to(tmp_path / "a.png")
    (tmp_path / "c.png").symlink_to(tmp_path / "gone.png")
    os.mkfifo(tmp_path / "d.png")
    result = model.score(tmp_path)
    assert [bool(error) for error in result.error] == [False, False, True, True]
    assert result.score[0] == result.score[1]


def test_a_name_cannot_start_a_row_of_its_own(model, tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a\r=1+1.png")
    rows = list(csv.reader(io.StringIO(table.of_detection(model.score(tmp_path)), newline="")))
    assert [row[0] for row in rows] == ["path", f"{tmp_path}/a\r=1+1.png"]


def test_what_is_too_large_is_refused_within_a_memory_cap(tmp_path):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    for name, side in {"large": 13_000, "vast": 100_000}.items():
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
        (tmp_path / f"{name}.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(99))))
    for name in ("bomb.zip", "bomb.npz"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("x.npy", b"0")
            archive.filelist[0].file_size = 2**31 - 2
    script = f"""
import os, pathlib, resource
from repjax.data.sources import open_source
size = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (size + 2**27,) * 2)
for path in sorted(pathlib.Path({str(tmp_path)!r}).iterdir()):
    try:
        open_source(path, "test").items[0].read()
    except ValueError as error:
        print(error)
"""
    assert ["limit" in line for line in python("-c", script).splitlines()] == [True] * 4


def test_a_video_with_too_many_frames_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_FRAMES", 4)
    write_video(tmp_path / "long.mkv", sliding(5, 1, 0, 16))
    with pytest.raises(repjax.RepjaxError, match="over 4 frames"):
        open_source(tmp_path, "test", spec=InputSpec(16, clips=True)).items[0].read()


@pytest.mark.parametrize("suffix", ["npy", "npz"])
def test_loading_an_array_runs_no_code(tmp_path, suffix):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    np.save(tmp_path / "data.npy", [Trap()])
    np.savez(tmp_path / "data.npz", x=[Trap()])
    with pytest.raises(repjax.RepjaxError, match="Python objects"):
        open_source(tmp_path / f"data.{suffix}", "test")
    assert not (tmp_path / "sprung").exists()
