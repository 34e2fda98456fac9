import numpy as np
import pytest
from scipy import stats

from repjax import RepjaxError
from repjax.data.items import Item
from repjax.data.sources import open_source
from repjax.tasks.detect import Detection
from repjax.tasks.evaluation import evaluate, ground_truth


def metrics(scores, truth, threshold=1):
    scores = np.asarray(scores, float)
    error = np.where(np.isnan(scores), "cannot read", "")
    items = [Item("", ["good", "dent", "crack"][int(bad) * (1 + index % 2)], None) for index, bad in enumerate(truth)]
    detection = Detection(
        items, scores, np.where(scores > threshold, 0.01, 0.5), None, None, error, 0.05, threshold, None, threshold
    )
    return evaluate(detection, np.asarray(truth, bool)).metrics


def test_a_worked_example_with_an_unreadable_image():
    result = metrics([0, 0.5, 1, 3, 0.7, 2, 4, 5, np.nan], [0, 0, 0, 0, 1, 1, 1, 1, 1])
    for name in ("auroc", "recall", "false_alarm_rate"):
        assert 0 < result.pop(f"{name}_low") < result[name] < result.pop(f"{name}_high") < 1
    assert result == pytest.approx(
        {
            "auroc": 13 / 16,
            "average_precision": (1 + 1 + 3 / 4 + 4 / 6) / 4,
            "f1": 0.75,
            "eer": 0.25,
            "f1_flag_everything": 2 / 3,
            "recall/dent": 0.5,
            "recall/crack": 1,
            "recall": 0.75,
            "false_alarm_rate": 0.25,
        }
    )


def test_shifted_gaussians():
    truth = np.arange(20_000) < 6000
    scores = np.random.default_rng(0).normal(size=len(truth)) + 2 * truth
    result = metrics(scores, truth)
    assert result["auroc"] == pytest.approx(stats.mannwhitneyu(scores[truth], scores[~truth]).statistic / 84e6)
    assert result["eer"] == pytest.approx(stats.norm.cdf(-1), abs=0.01)


@pytest.mark.parametrize(("scores", "eer"), [([0, 0, 1, 1], 0), ([1, 1, 0, 0], 1), ([1, 1, 1, 1], 0.5)])
def test_the_extremes_of_eer(scores, eer):
    assert metrics(scores, [0, 0, 1, 1])["eer"] == eer


@pytest.mark.parametrize(
    ("labels", "trained_on", "expected"),
    [
        (["cat", "dog", "fox"], ["cat", "dog"], [False, False, True]),
        (["good", "crack", "good"], [""], [False, True, False]),
        (["ok", "bad", "ok"], [""], "none of the classes"),
        (["good"] * 3, ["good"], "all of the classes"),
        (None, ["good"], "no class"),
    ],
)
def test_ground_truth(labels, trained_on, expected):
    source = open_source(np.zeros((3, 8, 8), np.uint8), "test", labels)
    if isinstance(expected, list):
        assert ground_truth(source, trained_on).tolist() == expected
    else:
        with pytest.raises(RepjaxError, match=expected):
            ground_truth(source, trained_on)
