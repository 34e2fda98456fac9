import json

import numpy as np
import pytest
from sklearn.metrics import f1_score

from repjax.tasks import thresholds


@pytest.mark.parametrize("seed", range(8))
def test_no_threshold_has_a_higher_f1(seed):
    random = np.random.default_rng(seed)
    positive = np.arange(40) < random.integers(1, 39)
    scores = np.float32(random.normal(random.uniform(-1, 3) * positive).round(1) - 5 * (seed % 2))
    weights = random.uniform(0.1, 3, 40) if seed < 4 else None
    best = max(f1_score(positive, scores >= each, sample_weight=weights) for each in np.unique(scores))
    found = thresholds.best_f1(scores, positive, weights)
    assert f1_score(positive, scores.astype(float) > found, sample_weight=weights) == pytest.approx(best)


def test_it_lies_midway_in_the_gap():
    assert thresholds.best_f1(np.array([1.0, 2, 6, 7]), np.array([False, False, True, True])) == 4


@pytest.mark.parametrize("command_name", ["score", "eval"])
def test_the_commands_take_the_threshold_that_was_found(command, run, data, tmp_path, command_name):
    flags = f"--model={run}", f"--data={data}"
    found = json.loads(command("threshold", *flags)[1])
    assert found["f1"] >= found["conformal_f1"] == json.loads(command("eval", *flags)[1])["f1"]
    assert command(command_name, *flags, f"--threshold={found['threshold']}", f"--out={tmp_path}")[0] == 0
    rows = [line.split(",") for line in (tmp_path / "scores.csv").read_text().splitlines()[1:]]
    assert f1_score(["spot" in row[0] for row in rows], [row[3] == "anomaly" for row in rows]) == found["f1"]
    assert "with a score above" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "anomaly" not in command("score", *flags, "--threshold=1e9")[1]
