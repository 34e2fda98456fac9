import csv
import io

import jax.numpy as jnp
import numpy as np
import pytest

import repjax
from repjax.methods.nre.patches import Grid
from tests.helpers import sliding, write_images, write_video

QUICK = {"min_steps": 60, "network.width": 4, "batch_size": 4, "video.smoothing": 2}


def street(frames, seed, rush=range(0)):
    """It drifts a pixel a frame. In the frames of `rush`, its top right corner goes the other way."""
    clip, other = sliding(frames, 1, 0, 64, seed), sliding(frames, -2, 0, 64, seed + 100)
    clip[rush, :24, 40:] = other[rush, :24, 40:]
    return clip


@pytest.fixture(scope="module")
def video_run(tmp_path_factory):
    """Every good clip has a frame that jumps, which must spoil neither the usual errors nor the threshold."""
    clips = [street(20, seed) for seed in range(4)]
    for clip in clips:
        clip[9] = np.roll(clip[9], 3, axis=0)
    repjax.fit(clips, "detect_video", run := tmp_path_factory.mktemp("run"), overrides=QUICK)
    return run


def test_odd_motion_is_found_in_time_and_place(video_run, tmp_path):
    write_video(tmp_path / "in" / "a.avi", street(30, 9, range(10, 20)))
    write_images(tmp_path / "in" / "b", street(6, 8))
    (tmp_path / "in" / "frame_labels.csv").write_text(
        "clip,frame,anomalous\n" + "".join(f"a,{n},1\n" for n in range(11, 21))
    )
    model = repjax.load(video_run)
    evaluation = model.evaluation(tmp_path / "in", out=tmp_path / "out")
    assert len(model.calibration_scores) == 20
    assert evaluation.metrics["auroc"] > 0.9
    assert evaluation.result.is_anomaly[11:18].all()
    row, column = np.unravel_index(evaluation.result.heatmap[14].argmax(), (64, 64))
    assert row < 28 < 36 < column
    assert (tmp_path / "out" / "report.html").read_text(encoding="utf-8").count('alt="timeline"') == 2
    np.testing.assert_allclose(model.score(tmp_path / "in" / "b").score, evaluation.result.score[30:], rtol=1e-5)
    with pytest.raises(repjax.RepjaxError, match="single frames"):
        model.export(tmp_path / "model.jax")


def test_a_damaged_frame_gets_a_row_and_the_rest_are_scored(command, video_run, tmp_path):
    (write_images(tmp_path / "in", street(5, 7)) / "001.png").write_bytes(b"junk")
    for _ in range(2):  # The second report replaces the first.
        status, output, _ = command("score", f"--model={video_run}", f"--data={tmp_path}/in", f"--out={tmp_path}/out")
    rows = list(csv.DictReader(io.StringIO(output)))
    assert status == 1
    assert list(rows[0]) == ["path", "score", "p_value", "verdict", "error", "frame"]
    assert [(row["frame"], bool(row["score"])) for row in rows] == [(str(n), n not in (1, 2)) for n in range(1, 6)]


@pytest.mark.parametrize("seed", range(4))
def test_patches_cover_the_frame_and_heat_lies_at_their_centres(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(30, 90, 2).tolist()
    grid, frame = Grid((height, width, 1), (30, 30), stride=15), np.arange(height * width).reshape(1, height, width, 1)
    patches = np.asarray(grid.cut(jnp.array(frame)))
    assert len(np.unique(patches)) == frame.size
    np.testing.assert_array_equal(patches[-1], frame[0, -30:, -30:])
    np.testing.assert_array_equal(grid.cut(jnp.array(frame), jnp.array([[grid.count - 1, 0]])), patches[[-1, 0]])
    heat = grid.spread(jnp.broadcast_to(grid.lefts + 15.0, (1, len(grid.tops), len(grid.lefts))))[0, 0]
    np.testing.assert_allclose(
        heat, np.clip((np.arange(len(heat)) + 0.5) * width / len(heat), 15, width - 15), rtol=1e-5
    )
