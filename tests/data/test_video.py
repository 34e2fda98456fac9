import numpy as np
import pytest

from repjax import RepjaxError
from repjax.config import InputSpec
from repjax.data import reading
from repjax.data.sources import open_source
from tests.helpers import blobs, sliding, write_images, write_video


def read(data, **spec):
    spec = InputSpec(**{"size": 32, "frames": 5} | spec)
    readings = reading.read(open_source(data, "test", spec=spec).items, spec, "reading")
    return [getattr(each, "pixels", each) for each in readings]


def ramp(count):
    """Frame i has the brightness 10·i."""
    return np.broadcast_to(np.uint8(10 * np.arange(count))[:, None, None, None], (count, 48, 64, 3))


@pytest.mark.parametrize("suffix", [".avi", ".mp4", ".mkv", None])
@pytest.mark.parametrize(("count", "expected"), [(25, [2, 7, 12, 17, 22]), (3, [0, 0, 1, 2, 2]), (1, [0] * 5)])
def test_frames_are_evenly_spaced_and_a_short_video_repeats_them(tmp_path, suffix, count, expected):
    (pixels,) = read(write_video(tmp_path / f"clip{suffix}", ramp(count)) if suffix else ramp(count))
    assert pixels.shape == (1, 5, 32, 32, 3)
    np.testing.assert_allclose(pixels[0].mean(axis=(1, 2, 3)) / 2570, expected, atol=0.35)


@pytest.mark.parametrize(("right", "down"), [(2, 0), (0, -1), (0, 0)])
def test_the_flow_image_holds_the_motion(right, down):
    (pixels,) = read(sliding(6, right, down, size=64), size=64, streams=("rgb", "flow"))
    motion = (np.median(pixels[1], axis=(0, 1, 2)) / 65535 - 0.5) * 2 * 0.04 * 64
    np.testing.assert_allclose(motion, [right, down, np.hypot(right, down)], atol=0.15)


def test_broken_videos_get_errors_and_the_rest_are_read(tmp_path):
    whole = write_video(tmp_path / "a.avi", sliding(80, 2, 1, size=128)).read_bytes()
    (tmp_path / "b.avi").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "c.avi").write_bytes(b"")
    (tmp_path / "d.mp4").write_text("not a video")
    (tmp_path / "e.avi").write_text("ffconcat version 1.0\nfile a.avi\n")
    good, cut, *others = read(tmp_path)
    assert good.shape == (1, 5, 32, 32, 3)
    assert "cut short" in cut
    assert all("not a video" in error for error in others)


def test_the_wrong_kind_of_file_is_explained(tmp_path):
    with pytest.raises(RepjaxError, match="holds images, but the model reads videos"):
        read(write_images(tmp_path / "images", blobs(2, seed=0)))
    with pytest.raises(RepjaxError, match="holds videos, but the model reads images"):
        read(write_video(tmp_path / "clip.avi", ramp(2)), frames=0)
