"""Run as a script, this file saves one step's results; the test runs it on one device and on four."""

import sys

import jax
import numpy as np
import pytest

import repjax
from repjax import methods, presets
from repjax.data.examples import Examples
from repjax.training.protocol import DataShape
from repjax.training.state import initial_variables, prepared
from tests.helpers import TINY, assert_close, blobs, python, step_once

GPND = {"method": "gpnd", "width": 2, "input_noise": 0.1}
NRE = {"method": "nre", "network": {"width": 2}, "input_noise": 0.1, "search": {"exact_up_to": 0, "clusters": 2}}


def save_results(path, run):
    images, results = np.random.default_rng(0).random((8, 16, 16, 3), "f"), []
    for values, index in [(TINY, 0), (GPND, 0), (NRE, 1)]:
        config = presets.resolve(values)
        method = methods.find(config.method).build(config, DataShape((16, 16, 3), 8, 2))
        phase, examples = method.phases[index], Examples(images, np.zeros(8, np.int32))
        gradients, variables, metrics = step_once(
            phase, prepared(phase, initial_variables(method, 0), examples, 8), images
        )
        results += [gradients, variables.get("batch_stats"), metrics]
    results.append(repjax.load(run).score(blobs(11, seed=5)).score)
    np.savez(path, **{jax.tree_util.keystr(key): leaf for key, leaf in jax.tree.leaves_with_path(results)})
    print(jax.device_count())


def test_gradients_statistics_and_scores_agree_on_one_and_four_devices(run, tmp_path):
    for count in "14":
        arguments = "-m", "tests.training.test_devices", tmp_path / count, run
        assert python(*arguments, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES=count).strip() == count
    with np.load(tmp_path / "4.npz") as four, np.load(tmp_path / "1.npz") as one:
        assert len(one) > 30
        assert_close(dict(four), dict(one), 1e-4)


def test_a_run_moves_from_four_devices_to_one(data, tmp_path):
    script = f"import repjax; repjax.fit({str(data)!r}, {TINY!r}, {str(tmp_path)!r}, max_steps=3)"
    python("-c", script, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="4")
    moved, unmoved = (repjax.fit(data, TINY, out, max_steps=6) for out in (tmp_path, None))
    assert_close(moved.calibration_scores, unmoved.calibration_scores, 1e-3)


def test_four_devices_fit_the_same_detector(detector, cloth_model, tmp_path):
    images = "[fabric(56, 84, seed) for seed in range(40)]"
    script = f"import repjax; from tests.helpers import fabric; repjax.fit({images}, {detector!r}, {str(tmp_path)!r})"
    python("-c", script, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="4")
    assert_close(repjax.load(tmp_path).calibration_scores, cloth_model.calibration_scores, 5e-3)


def test_a_batch_that_the_devices_cannot_share_is_refused(monkeypatch):
    monkeypatch.setattr(jax, "local_device_count", lambda: 3)
    with pytest.raises(repjax.RepjaxError, match="batch_size=9"):
        repjax.fit(blobs(4, seed=0), TINY)


if __name__ == "__main__":
    save_results(*sys.argv[1:])
