import numpy as np
import pytest
import scipy.ndimage
import skimage.measure
from sklearn.metrics import roc_auc_score

from repjax.tasks import intervals, pixels


def maps_and_masks(seed):
    random = np.random.default_rng(seed)
    masks = scipy.ndimage.gaussian_filter(random.normal(size=(6, 30, 40)), (0, 2, 2)) > 0.2
    masks[0] = False
    return masks * random.uniform(0, 3, (6, 1, 1)) + random.normal(size=masks.shape), masks


@pytest.mark.parametrize("seed", range(3))
def test_pixel_metrics_match_their_definitions(seed):
    heatmaps, masks = maps_and_masks(seed)
    result = pixels.evaluate(zip(heatmaps, masks, strict=True), heatmaps.min(), heatmaps.max())
    assert result["pixel_auroc"] == pytest.approx(roc_auc_score(masks.ravel(), heatmaps.ravel()), abs=1e-4)
    regions = [
        heatmap[tuple(region.coords.T)]
        for heatmap, mask in zip(heatmaps, masks, strict=True)
        for region in skimage.measure.regionprops(skimage.measure.label(mask, connectivity=2))
    ]
    thresholds = np.quantile(heatmaps[~masks], 1 - 0.3 * (np.arange(1000) + 0.5) / 1000)
    expected = np.mean([np.mean(region[:, None] > thresholds) for region in regions])
    assert result["aupro"] == pytest.approx(expected, abs=2e-3)


def test_perfect_constant_and_empty_maps():
    masks = maps_and_masks(0)[1]
    assert pixels.evaluate(zip(1.0 * masks, masks, strict=True), 0, 1) == pytest.approx({"pixel_auroc": 1, "aupro": 1})
    flat = pixels.evaluate(zip(0.0 * masks, masks, strict=True), 0, 0)
    assert flat == pytest.approx({"pixel_auroc": 0.5, "aupro": 0.15})
    assert pixels.evaluate([(1.0 * masks[0], masks[0])], 0, 1) == {}


@pytest.mark.parametrize("shift", [0.5, 2])
def test_the_auroc_interval_covers_the_truth_95_times_in_100(shift):
    random, truth, covered = np.random.default_rng(0), scipy.special.ndtr(shift / 2**0.5), []
    for _ in range(1000):
        auroc = np.mean(random.normal(shift, size=(60, 1)) > random.normal(size=40))
        low, high = intervals.of_auroc(auroc, 60, 40)
        covered.append(low <= truth <= high)
    assert 0.93 < np.mean(covered) < 0.985


def test_intervals_keep_a_width_at_the_ends():
    assert intervals.of_auroc(1, 10, 10) == pytest.approx((0.8, 1), abs=0.05)
    assert intervals.of_share(0, 20) == pytest.approx((0, 1.96**2 / (20 + 1.96**2)), abs=1e-4)
