import numpy as np
import pytest

from repjax.nn.edges import edge_histograms


@pytest.mark.parametrize("direction", range(8))
def test_a_ramp_fills_its_direction_whatever_its_contrast(direction):
    down, right = np.mgrid[-12:12, -16:16]
    ramp = (np.cos(direction * np.pi / 4) * right + np.sin(direction * np.pi / 4) * down) / 50
    images = np.float32([0.5 + ramp, 0.3 + ramp / 2])[..., None]
    described = np.asarray(edge_histograms(images, cells=4, directions=8))
    strengths = np.roll([1, 0.25, 0, 0, 0, 0, 0, 0.25], direction)
    for each, slope in zip(described, (1 / 50, 1 / 100), strict=True):
        expected = np.sqrt(strengths / (strengths.mean() + 1e-3 / slope))
        np.testing.assert_allclose(each[..., :8], np.broadcast_to(expected, (4, 4, 8)), atol=1e-3)
    np.testing.assert_allclose(described[..., 8].mean(axis=(1, 2)), images.mean(axis=(1, 2, 3)), rtol=1e-4)
