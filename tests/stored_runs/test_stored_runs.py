"""A run of each format version, trained on synthetic blobs. They must keep opening: never regenerate them."""

import shutil
from pathlib import Path

import numpy as np

import repjax
from tests.helpers import blobs


def test_version_1_scores_as_it_did_and_trains_on(tmp_path, caplog):
    run = shutil.copytree(Path(__file__).parent / "version_1", tmp_path / "run")
    model = repjax.load(run)
    result = model.score(blobs(3, seed=1))
    np.testing.assert_allclose(result.score, [0.23657592, 0.19283120, 0.28493658], rtol=1e-3)
    np.testing.assert_array_equal(result.p_value, [0.35, 0.85, 0.25])

    caplog.set_level("INFO", "repjax")
    longer = repjax.fit(blobs(40, seed=0), model.config, run, max_steps=100)
    assert "resuming at step 20" in caplog.text
    assert longer.calibration_scores.mean() < model.calibration_scores.mean()
