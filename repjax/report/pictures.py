"""Plots, thumbnails and heat maps as data URIs."""

import base64
import io

import matplotlib
import numpy as np
import scipy.ndimage
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from repjax.data import images

_HEAT = matplotlib.colormaps["inferno"]
_NORMAL, _ANOMALOUS = "#2c6fad", "#c8401e"
_OUTLINE = (255, 64, 32)
_THUMBNAIL_SIDE = 224


def histogram(scores: np.ndarray, truth: np.ndarray | None, threshold: float | None) -> str:
    figure, axes = _plot("Scores", "score", "images")
    bins = np.histogram_bin_edges(scores.astype(float), bins=40).tolist()
    if truth is None:
        axes.hist(scores, bins, color=_NORMAL, label="all images")
    else:
        axes.hist(scores[~truth], bins, color=_NORMAL, histtype="step", linewidth=1.8, zorder=2, label="normal classes")
        axes.hist(scores[truth], bins, color=_ANOMALOUS, alpha=0.5, label="anomalous classes")
    if threshold is not None:
        axes.axvline(threshold, color="black", linestyle="--", linewidth=1, label="threshold")
    axes.legend(frameon=False)
    return _svg(figure)


def roc(false_alarms: np.ndarray, recall: np.ndarray, at_threshold: tuple[float | None, float | None]) -> str:
    figure, axes = _plot("ROC curve", "false-alarm rate", "recall")
    axes.plot(false_alarms, recall, color=_ANOMALOUS, label="model")
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":", label="chance")
    if None not in at_threshold:
        axes.plot(*np.array(at_threshold), "o", color="black", label="threshold")
    axes.legend(frameon=False, loc="lower right")
    return _svg(figure)


def thumbnail(pixels: np.ndarray, outlined: np.ndarray | None = None) -> str:
    """`outlined` is a mask with the image's height and width."""
    size = thumbnail_size(pixels.shape)
    small = np.rint(255 * images.to_unit_range(images.with_channels(images.resize(pixels, *size), 3)))
    if outlined is not None:
        inside = images.resize_plane(outlined, *size) > 0
        small[scipy.ndimage.binary_dilation(inside, iterations=2) & ~inside] = _OUTLINE
    return _jpeg(small.astype(np.uint8))


def thumbnail_size(shape: tuple[int, ...]) -> tuple[int, int]:
    height, width = (max(1, round(_THUMBNAIL_SIDE * side / max(shape[:2]))) for side in shape[:2])
    return height, width


def coloured(values: np.ndarray, scale: tuple[float, float]) -> np.ndarray:
    return _HEAT((values - scale[0]) / (scale[1] - scale[0]), bytes=True)[..., :3]


def heatmap(values: np.ndarray, scale: tuple[float, float]) -> str:
    return _jpeg(coloured(values, scale))


def colour_bar() -> str:
    return heatmap(np.linspace(0, 1, 128)[None], (0, 1))


def _plot(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.2, 3.3), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _svg(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg")
    return _data_uri("image/svg+xml", file)


def _jpeg(rgb: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, format="jpeg", quality=85)
    return _data_uri("image/jpeg", file)


def _data_uri(media_type: str, file: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(file.getvalue()).decode()}"
