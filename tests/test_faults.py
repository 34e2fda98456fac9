"""Full disks, damaged checkpoints, divergence and what a kill leaves behind."""

import contextlib
import json
import resource
import shutil

import numpy as np
import pytest

import repjax
from repjax import RepjaxError, files
from repjax.training import checkpoints
from tests.helpers import TINY, blobs


@contextlib.contextmanager
def disk_with_room_for(size):
    """Writing fails once a file has so many bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture(scope="module")
def unfinished(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unfinished")
    for steps in (2, 4):
        repjax.fit(data, TINY, folder, max_steps=steps)
    return folder


@pytest.mark.parametrize(("room", "message"), [(50, "too large"), (5000, "cannot save a checkpoint")])
def test_a_full_disk_loses_nothing(unfinished, data, model, tmp_path, room, message):
    run = shutil.copytree(unfinished, tmp_path / "run")
    with pytest.raises((RepjaxError, OSError), match=message), disk_with_room_for(room):
        repjax.fit(data, TINY, run, max_steps=6)
    assert sorted(path.name for path in (run / "checkpoints").iterdir()) == ["2", "4"]
    assert np.isfinite(repjax.load(run).calibration_scores).all()
    np.testing.assert_array_equal(repjax.fit(data, TINY, run).calibration_scores, model.calibration_scores)


def test_a_damaged_checkpoint_is_named_and_the_one_before_stands_in(unfinished, data, model, tmp_path):
    run = shutil.copytree(unfinished, tmp_path / "run")
    for file in (run / "checkpoints" / "4").rglob("*"):
        if file.is_file():
            file.write_bytes(b"")
    with pytest.raises(RepjaxError, match=r"checkpoints/4 is damaged.*from checkpoint 2"):
        repjax.fit(data, TINY, run)
    shutil.rmtree(run / "checkpoints" / "4")
    np.testing.assert_array_equal(repjax.fit(data, TINY, run).calibration_scores, model.calibration_scores)


def test_one_changed_bit_is_found(tmp_path):
    checkpoints.save(tmp_path, 1, {"noise": np.random.default_rng(0).integers(256, size=50_000, dtype=np.uint8)})
    largest = max((path for path in tmp_path.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)
    content = bytearray(largest.read_bytes())
    content[len(content) // 2] ^= 1
    largest.write_bytes(content)
    with pytest.raises(RepjaxError, match="damaged"):
        checkpoints.load(tmp_path, 1)


def test_an_output_that_does_not_fit_leaves_the_earlier_one(model, tmp_path):
    model.score(blobs(2, seed=0), out=tmp_path)
    earlier = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    with pytest.raises(OSError, match=r"scores\.csv"), disk_with_room_for(60):
        model.score(blobs(9, seed=0)[:3], threshold=1e9, out=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == earlier


def test_a_folder_of_outputs_appears_whole_or_not_at_all(tmp_path):
    with pytest.raises(KeyboardInterrupt), files.filling(tmp_path) as partial:
        (partial / "first.png").touch()
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_kill_before_the_record_is_written_does_not_block_the_folder(data, tmp_path):
    with files.replacing(tmp_path / "elsewhere" / "run.json") as partial:
        partial.touch()
        (tmp_path / "run").mkdir()
        shutil.copy(partial, tmp_path / "run")
    assert repjax.fit(data, TINY, tmp_path / "run", max_steps=1).record.seed == 0


def test_a_run_names_no_code(run, tmp_path):
    copy, trap = shutil.copytree(run, tmp_path / "run"), tmp_path / "trap.py"
    trap.write_text(f"open({str(tmp_path / 'sprung')!r}, 'w')")
    record = json.loads((copy / "run.json").read_text())
    for config in (str(trap), record["config"] | {"method": str(trap)}):
        (copy / "run.json").write_text(json.dumps(record | {"config": config}))
        with pytest.raises(RepjaxError):
            repjax.load(copy)
    assert not (tmp_path / "sprung").exists()
