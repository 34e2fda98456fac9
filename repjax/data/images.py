"""Scaling and resizing one image.

Pixels are HWC uint16 with 1 or 3 channels, which holds 8-bit and 16-bit files alike without loss.
"""

import numpy as np
from PIL import Image

from repjax.errors import RepjaxError

_WHITE = 65535
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def check_range(array: np.ndarray) -> None:
    """Guessing a scale would let one image's score depend on the others."""
    if array.dtype.kind == "f":
        low, high = array.min(), array.max()
        if not (low >= 0 and high <= 1):
            raise RepjaxError(f"float pixels must lie in [0, 1], but these span [{low:g}, {high:g}]; rescale them")
    elif array.dtype.kind not in "ub" or array.itemsize > 2:
        raise RepjaxError(f"{array.dtype} pixels have no known scale; convert them to uint8, uint16 or float in [0, 1]")


def from_array(array: np.ndarray, bits: int = 16) -> np.ndarray:
    """HW or HWC with 1, 3 or 4 channels. Whatever is transparent becomes black. uint16 is white from `bits` up."""
    check_range(array)
    array = np.atleast_3d(array)
    if array.dtype == np.uint16 and bits < 16:
        pixels = _rounded(np.minimum(array * np.float32(_WHITE / (2**bits - 1)), _WHITE))
    elif array.dtype.kind == "u":
        pixels = array * np.uint16(_WHITE // np.iinfo(array.dtype).max)
    else:
        pixels = _rounded(array.astype(np.float32) * _WHITE)
    return _rounded(pixels[..., :3] * (pixels[..., 3:] / np.float32(_WHITE))) if pixels.shape[2] == 4 else pixels


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """The whole image, with antialiasing: nothing is cropped."""
    return pixels if pixels.shape[:2] == (height, width) else _rounded(resize_floats(pixels, height, width))


def resize_floats(image: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.dstack([resize_plane(plane, height, width) for plane in np.moveaxis(image, 2, 0)])


def resize_plane(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize((width, height), Image.Resampling.BILINEAR))


def as_mask(decoded: np.ndarray) -> np.ndarray:
    """Set from half white up. In a mask of small numbers, such as 0 and 1, whatever is not 0."""
    values = from_array(decoded).max(axis=2)
    return values > (_WHITE // 2 if values.max() > _WHITE // 2 else 0)


def is_grey(pixels: np.ndarray) -> bool:
    return bool((pixels == pixels[..., :1]).all())


def with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    if pixels.shape[-1] == channels:
        return pixels
    return _rounded(pixels @ LUMA)[..., None] if channels == 1 else np.repeat(pixels, 3, axis=-1)


def to_unit_range(pixels: np.ndarray) -> np.ndarray:
    return pixels / np.float32(_WHITE)


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.rint(values).astype(np.uint16)
