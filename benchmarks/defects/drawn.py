"""Defects drawn on good images, so that settings can be chosen without a test image."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import scipy.ndimage
from PIL import Image, ImageDraw

_CROP = 200

# (image in [0, 1] as HW, generator) -> what the defect looks like, and where it is, in [0, 1].
Defect = Callable[[np.ndarray, np.random.Generator], tuple[np.ndarray, np.ndarray]]


def _blob(shape: tuple[int, ...], radius: float, random: np.random.Generator, at_edge: bool = False) -> np.ndarray:
    centre = random.uniform(0.05, 0.95, 2) * shape
    if at_edge:
        axis = random.integers(2)
        centre[axis] = random.choice([0, shape[axis]])
    offsets = (np.indices(shape) - centre[:, None, None]) / (radius * random.uniform(0.6, 1.6, (2, 1, 1)))
    ragged = scipy.ndimage.gaussian_filter(random.normal(size=shape), radius / 3)
    return (np.hypot(*offsets) + 0.2 * ragged / ragged.std() < 1).astype(float)


def _shaded(image: np.ndarray, random: np.random.Generator, low: float, high: float) -> np.ndarray:
    return image * (1 + random.choice([-1, -1, 1]) * random.uniform(low, high))


def spot(image: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    where = _blob(image.shape, random.uniform(0.012, 0.025) * image.size**0.5, random)
    return _shaded(image, random, 0.35, 0.7), scipy.ndimage.gaussian_filter(where, 0.8)


def line(image: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    angles = random.uniform(0, 2 * np.pi) + random.normal(0, 0.25, 12).cumsum()
    steps = random.uniform(0.01, 0.03) * image.size**0.5 * np.c_[np.cos(angles), np.sin(angles)]
    points = random.uniform(0.2, 0.8, 2) * image.shape[::-1] + steps.cumsum(axis=0)
    canvas = Image.new("F", image.shape[::-1])
    ImageDraw.Draw(canvas).line(points.ravel().tolist(), fill=1, width=2)
    return _shaded(image, random, 0.25, 0.6), scipy.ndimage.gaussian_filter(np.asarray(canvas), 0.6)


def chip(image: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    where = _blob(image.shape, random.uniform(0.03, 0.08) * image.size**0.5, random, at_edge=True)
    return _shaded(scipy.ndimage.gaussian_filter(image, 1), random, 0.3, 0.7), scipy.ndimage.gaussian_filter(where, 1)


def stain(image: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    where = _blob(image.shape, radius := random.uniform(0.1, 0.25) * image.size**0.5, random)
    return _shaded(image, random, 0.15, 0.35), scipy.ndimage.gaussian_filter(where, radius / 8)


def twist(image: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The surface itself, turned."""
    where = _blob(image.shape, random.uniform(0.05, 0.15) * image.size**0.5, random)
    turned = scipy.ndimage.rotate(image, random.uniform(30, 150), reshape=False, order=1, mode="reflect")
    inside = where > 0
    return turned + (image[inside].mean() - turned[inside].mean()), scipy.ndimage.gaussian_filter(where, 2)


DEFECTS: list[Defect] = [spot, line, chip, stain, twist]


def spoil(image: np.ndarray, defect: Defect, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The image with the defect, and its mask."""
    look, where = defect(image, random)
    return np.clip(image + where * (look - image), 0, 1), where > 0.5 * where.max()


def write_set(folder: Path, train: Sequence[np.ndarray], unseen: Sequence[np.ndarray], each_kind: int) -> Path:
    """Grey uint8 images, in MVTec's layout. The test part is `unseen`, as it is and with defects."""
    random = np.random.default_rng(0)
    files = {f"train/good/{index:03}": image for index, image in enumerate(train)}
    files |= {f"test/good/{index:03}": image for index, image in enumerate(unseen)}
    for defect, index in itertools.product(DEFECTS, range(each_kind)):
        image, mask = spoil(unseen[int(random.integers(len(unseen)))] / 255, defect, random)
        files[f"test/{defect.__name__}/{index:03}"] = np.rint(255 * image).astype(np.uint8)
        files[f"ground_truth/{defect.__name__}/{index:03}_mask"] = mask
    for name, image in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{name}.png")
    return folder


def texture_set(folder: Path, to_fit: np.ndarray, to_test: np.ndarray, training_images: int = 30) -> Path:
    """Random crops of two photographs, in varying light."""
    random = np.random.default_rng(0)

    def crops(part: np.ndarray, count: int) -> list[np.ndarray]:
        corners = random.integers(np.array(part.shape) - _CROP + 1, size=(count, 2))
        lit = [part[top : top + _CROP, left : left + _CROP] * random.uniform(0.85, 1.1) for top, left in corners]
        return [image.clip(0, 255).astype(np.uint8) for image in lit]

    return write_set(folder, crops(to_fit, training_images), crops(to_test, 20), each_kind=8)
