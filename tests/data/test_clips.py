import io
import shutil

import numpy as np
import pytest
from PIL import Image

from repjax import RepjaxError, presets
from repjax.config import InputSpec
from repjax.data import reading
from repjax.data.items import Item
from repjax.data.sources import open_source
from repjax.tasks import holding_back, smoothing
from tests.helpers import sliding, write_images, write_video

FRAMES, MOTION = InputSpec(64, clips=True), InputSpec(64, 3, clips=True, motion=True)
SCRIPT = """TestVideoFile = {};
TestVideoFile{end+1}.gt_frame = [2:3];
% TestVideoFile{end+1}.gt_frame = [1];
TestVideoFile{end+1}.gt_frame = [1, 4:4];
"""


def pixels_a_frame(source):
    """To the right, as the flow has it."""
    pictures = (getattr(each, "pixels", each) for each in reading.read(source.items, MOTION, ""))
    return [
        each if isinstance(each, str) else round((np.median(each[..., 0]) / 65535 - 0.5) * 2 * 0.04 * 64)
        for each in pictures
    ]


def test_frames_are_in_numeric_order_and_no_flow_spans_two_clips(tmp_path):
    for name, right in [("take2", 1), ("take10", -2)]:
        (tmp_path / name).mkdir()
        for number, frame in enumerate(sliding(11, right, 0, 64, seed=abs(right)), 1):
            Image.fromarray(frame).save(tmp_path / name / f"f{number}.png")
    write_video(tmp_path / "take11.avi", sliding(5, 2, 0, 64))
    source = open_source(tmp_path, "train", spec=MOTION)
    assert [item.frame for item in source.items] == [*range(1, 12), *range(1, 12), *range(1, 6)]
    assert [item.name for item in source.items[9::13]] == [f"{tmp_path}/take2/f10.png", f"{tmp_path}/take11.avi#1"]
    assert source.classes == {""}
    assert pixels_a_frame(source) == [1] * 11 + [-2] * 11 + [2] * 5


def test_a_damaged_frame_or_video_costs_only_itself(tmp_path):
    folder = write_images(tmp_path / "a", sliding(5, 1, 0, 64))
    (folder / "002.png").write_bytes(b"junk")
    (tmp_path / "b.mp4").write_bytes(b"junk")
    write_images(tmp_path / "c", sliding(1, 1, 0, 64))
    found = pixels_a_frame(open_source(tmp_path, "test", spec=MOTION))
    assert [each if each == 1 else each.split(":")[0] for each in found] == [
        1,
        1,
        "cannot read",
        1,
        1,
        "cannot read",
        "cannot measure motion",
    ]


def test_a_videos_frames_can_be_read_in_any_order(tmp_path):
    frames = sliding(8, 3, 0, 64)
    items = open_source(write_video(tmp_path / "v.mp4", frames), "test", spec=FRAMES).items
    for index in (5, 7, 0, 2, 2, 1):
        assert np.abs(items[index].read() / 257 - frames).mean(axis=(1, 2, 3)).argmin() == index


@pytest.fixture
def ucsd(tmp_path):
    scene = tmp_path / "UCSD" / "UCSDped1"
    for clip in ("Train/Train001", "Test/Test001", "Test/Test002"):
        write_images(scene / clip, sliding(4, 1, 0, 16))
    (scene / "Test/Test002_gt").mkdir()
    Image.fromarray(np.eye(16, dtype=bool)).save(scene / "Test/Test002_gt/003.bmp")
    for name in ("UCSDped1.m", "UCSDped1.m~"):
        (scene / "Test" / name).write_text(SCRIPT)
    return scene


def test_ucsd_is_read_as_distributed(ucsd, caplog):
    for path in (ucsd, ucsd.parent, ucsd / "Test", shutil.make_archive(ucsd.parent, "zip", ucsd.parent)):
        items = open_source(path, "test", spec=FRAMES).items
        assert [item.label == "anomalous" for item in items] == [0, 1, 1, 0, 1, 0, 0, 1]
        assert [item.mask().trace() if item.mask else 0 for item in items] == [0] * 7 + [16]
    assert [item.label for item in open_source(ucsd, "train", spec=FRAMES).items] == ["normal"] * 4
    assert "skipped" not in caplog.text
    (ucsd.parent / "UCSDped2.m").write_text(SCRIPT)
    with pytest.raises(RepjaxError, match="two scenes"):
        open_source(ucsd.parent, "train", spec=FRAMES)


def test_labels_from_a_table_or_from_folders(tmp_path):
    write_video(tmp_path / "good" / "a.avi", sliding(2, 1, 0, 16))
    write_images(tmp_path / "odd" / "b", sliding(2, 1, 0, 16))
    write_images(tmp_path / "odder", sliding(1, 1, 0, 16))

    def labels(table=None):
        if table:
            (tmp_path / "frame_labels.csv").write_text(table, encoding="utf-8-sig")
        return [item.label for item in open_source(tmp_path, "test", spec=FRAMES).items]

    assert labels() == ["good", "good", "odd", "odd", "odder"]
    assert labels("clip,frame,anomalous\r\na,2,1\r\nodd/b,1,0\r\n") == [
        "normal",
        "anomalous",
        "normal",
        "normal",
        "odder",
    ]
    for table, message in [("clip;frame\na;1", "columns"), ("clip,frame,anomalous\nc,1,1", "there twice: c")]:
        with pytest.raises(RepjaxError, match=message):
            labels(table)
    write_images(tmp_path / "good" / "b", sliding(2, 1, 0, 16))
    with pytest.raises(RepjaxError, match="there twice: b"):
        labels("clip,frame,anomalous\nb,1,1")


def test_arrays_are_one_clip_or_several():
    clip = sliding(3, 1, 0, 16)
    for data, lengths in [
        (clip, [3]),
        (clip[..., 0], [3]),
        (list(clip), [3]),
        ([clip, clip[:2]], [3, 2]),
        (np.stack([clip[..., 0]] * 2), [3, 3]),
    ]:
        items = open_source(data, "test", spec=FRAMES).items
        assert [item.frame for item in items] == [number + 1 for length in lengths for number in range(length)]
    for labels in (["a", "b"], list("aaabb"), [list("aaa"), list("bb")]):
        assert [item.label for item in open_source([clip, clip[:2]], "test", labels, FRAMES).items] == list("aaabb")
    with pytest.raises(RepjaxError, match="but 3 labels"):
        open_source([clip, clip[:2]], "test", list("abc"), FRAMES)


def frames_of(lengths):
    return [
        Item("", "", io.BytesIO, clip=str(clip), frame=at + 1)
        for clip, length in enumerate(lengths)
        for at in range(length)
    ]


@pytest.mark.parametrize("seed", range(20))
def test_calibration_holds_back_whole_clips_and_leaves_some(seed):
    random = np.random.default_rng(seed)
    items = frames_of(random.integers(1, 200, size=random.integers(2, 8)))
    held = holding_back.choose(items, presets.resolve("detect_video"), seed, "")
    held_clips, other_clips = (
        {items[at].clip for at in held},
        {item.clip for at, item in enumerate(items) if at not in held},
    )
    assert len(held) >= 19
    assert other_clips
    assert not held_clips & other_clips or len({item.clip for item in items} - held_clips) == 0


def test_of_a_single_clip_the_end_is_held_back():
    assert holding_back.choose(frames_of([200]), presets.resolve("detect_video"), 0, "").tolist() == list(
        range(160, 200)
    )


def test_smoothing_stays_within_a_clip_and_skips_what_is_missing():
    smoothed = smoothing.within_clips(np.array([1, 3, np.nan, 7, 900, 11, 12, 100, 200]), frames_of([7, 2]), reach=1)
    np.testing.assert_allclose(smoothed, [2, 2, np.nan, 453.5, 11, 12, 11.5, 150, 150])
