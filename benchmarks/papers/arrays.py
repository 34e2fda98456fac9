"""Labelled images as arrays, and the detectors on pixels that the tables compare with."""

from collections.abc import Callable

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

from repjax.data.items import Part
from repjax.data.sources import open_source

# (normal rows, rows to score) -> scores
Baseline = Callable[[np.ndarray, np.ndarray], np.ndarray]


def read(data: str, part: Part) -> tuple[np.ndarray, np.ndarray]:
    """uint16 pixels at their own size, and the classes' names."""
    items = open_source(data, part).items
    return np.stack([item.read() for item in items]), np.array([item.label for item in items])


def rows(pixels: np.ndarray) -> np.ndarray:
    return pixels.reshape(len(pixels), -1) / np.float32(2**16 - 1)


def fifth_neighbour(normal: np.ndarray, scored: np.ndarray) -> np.ndarray:
    return NearestNeighbors(n_neighbors=5).fit(normal).kneighbors(scored)[0][:, -1]


def pca_residual(normal: np.ndarray, scored: np.ndarray) -> np.ndarray:
    pca = PCA(50, random_state=0).fit(normal)
    return np.linalg.norm(scored - pca.inverse_transform(pca.transform(scored)), axis=1)


def local_outlier_factor(normal: np.ndarray, scored: np.ndarray) -> np.ndarray:
    return -LocalOutlierFactor(novelty=True).fit(normal).score_samples(scored)
