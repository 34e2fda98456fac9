import json
import shutil

import filelock
import numpy as np
import pytest

import repjax
from repjax import RepjaxError
from tests.helpers import TINY, blobs


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


def test_the_same_call_leaves_a_finished_run_as_it_is(copy, data, model):
    before = contents(copy)
    np.testing.assert_array_equal(repjax.fit(data, TINY, copy).calibration_scores, model.calibration_scores)
    assert contents(copy) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed is 0 there and 1 here"),
        ({"overrides": {"width": 8}}, "config.width is 4 there and 8 here"),
        ({"data": blobs(60, seed=7)}, "data is '60 images"),
        ({"max_steps": 2}, "already trained"),
    ],
)
def test_another_run_is_never_overwritten(copy, data, change, message):
    before = contents(copy)
    with pytest.raises(RepjaxError, match=message):
        repjax.fit(**{"data": data, "config": TINY, "out": copy} | change)
    assert contents(copy) == before


def test_lifting_the_cap_continues_to_the_same_model(data, model, tmp_path):
    repjax.fit(data, TINY, tmp_path, max_steps=7)
    repjax.fit(data, TINY, tmp_path)
    np.testing.assert_array_equal(repjax.load(tmp_path).score(data).p_value, model.score(data).p_value)
    np.testing.assert_array_equal(repjax.load(tmp_path).calibration_scores, model.calibration_scores)


def test_two_fits_cannot_share_a_folder(copy, data):
    with filelock.FileLock(copy / ".lock"), pytest.raises(RepjaxError, match="another fit"):
        repjax.fit(data, TINY, copy)


def test_scoring_needs_only_the_record_and_the_model(copy, data, model):
    for name in ("checkpoints", "metrics"):
        shutil.rmtree(copy / name)
    np.testing.assert_array_equal(repjax.load(copy).score(data).score, model.score(data).score)


def test_unfinished_damaged_and_newer_runs_are_explained(copy):
    for file in (copy / "model").rglob("*"):
        if file.is_file() and file.stat().st_size > 5000:
            file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(RepjaxError, match="cannot be read"):
        repjax.load(copy)
    shutil.rmtree(copy / "model")
    with pytest.raises(RepjaxError, match="not finished"):
        repjax.load(copy)
    (copy / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(RepjaxError, match="upgrade"):
        repjax.load(copy)
    (copy / "run.json").write_text("{")
    with pytest.raises(RepjaxError, match="damaged"):
        repjax.load(copy)
