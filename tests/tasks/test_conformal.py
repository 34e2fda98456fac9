import re

import numpy as np
import pytest

from repjax.config import Calibration
from repjax.tasks import conformal


@pytest.mark.parametrize("seed", range(5))
def test_p_values_and_the_threshold_follow_the_definition_with_ties(seed):
    random = np.random.default_rng(seed)
    held_back, scores = random.integers(30, size=45).astype("f"), np.arange(-1, 32, 0.5, "f")
    expected = np.array([(1 + (held_back >= score).sum()) / 46 for score in scores])
    np.testing.assert_array_equal(conformal.p_values(held_back, scores), expected)
    for rate in (0.05, 0.2, 0.9):
        np.testing.assert_array_equal(scores > conformal.threshold(held_back, rate), expected <= rate)
    assert conformal.threshold(held_back, 0.01) is None


@pytest.mark.parametrize(("count", "rate"), [(19, 0.05), (99, 0.1)])
def test_good_images_are_flagged_at_the_asked_rate(count, rate):
    draws = np.random.default_rng(0).lognormal(size=(2000, count + 50))
    flagged = np.mean([conformal.p_values(draw[:count], draw[count:]) <= rate for draw in draws])
    assert flagged == pytest.approx(rate, abs=0.005)


@pytest.mark.parametrize(("rate", "needed"), [(0.05, 19), (0.01, 99), (0.1, 9), (0.07, 14), (0.001, 999), (0.5, 1)])
def test_the_advice_on_too_few_images_is_exact(rate, needed):
    calibration = Calibration()
    assert conformal.shortfall(rate, needed, calibration) is None
    message = conformal.shortfall(rate, needed - 1, calibration)
    assert f"takes {needed} scores" in message
    images = int(re.search(r"at least (\d+) good", message)[1])
    assert conformal.held_back_count(images - 1, calibration) < needed <= conformal.held_back_count(images, calibration)
    if needed > 1:
        assert conformal.shortfall(float(re.search(r"rate=([\d.]+)", message)[1]), needed - 1, calibration) is None


@pytest.mark.parametrize(("images", "held_back"), [(2, 1), (20, 10), (38, 19), (90, 19), (500, 100), (45_000, 1000)])
def test_how_many_are_held_back(images, held_back):
    assert conformal.held_back_count(images, Calibration()) == held_back
