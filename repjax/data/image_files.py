"""Decoding an image file to the numbers that it holds: HW or HWC, upright, as uint8, uint16 or floats."""

import io
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from repjax.data import limits
from repjax.errors import RepjaxError

SUFFIXES = frozenset(
    {".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")


def decode(file: IO[bytes]) -> np.ndarray:
    try:
        image: Image.Image = Image.open(file, formats=_FORMATS)
    except Image.UnidentifiedImageError:
        raise RepjaxError("not an image in a known format") from None
    except Image.DecompressionBombError:
        raise limits.too_many_pixels() from None
    limits.check_pixels(*image.size)
    # A phone's JPEG may carry previews as further frames.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise RepjaxError("the file holds several frames; save each as its own image")
    if _has_deep_colour(image):
        return _deep_colour(image, file)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversions would clip these at 255.
        deep = np.asarray(image)
        fits_16_bits = image.mode != "F" and deep.min() >= 0 and deep.max() < 2**16
        return deep.astype(np.uint16) if fits_16_bits else deep
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))


def _has_deep_colour(image: Image.Image) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return 16 in np.ravel(image.getexif().get(ExifTags.Base.BitsPerSample, 8))
    return image.format == "PNG" and ";16" in str(image.tile[0].args)  # type: ignore[attr-defined]


def _deep_colour(image: Image.Image, file: IO[bytes]) -> np.ndarray:
    """Pillow keeps only the upper 8 of 16 bits of a colour, which leaves 4 of a 12-bit camera's."""
    import imagecodecs

    tags = dict(image.getexif())
    file.seek(0, io.SEEK_SET)
    if image.format == "PNG":
        planes = np.moveaxis(imagecodecs.png_decode(file.read()), 2, 0)
    else:
        pixels = imagecodecs.tiff_decode(file.read())
        planes = pixels if tags.get(ExifTags.Base.PlanarConfiguration) == 2 else np.moveaxis(pixels, 2, 0)

    def upright(plane: np.ndarray) -> np.ndarray:
        turned = Image.fromarray(plane)
        turned.getexif()[ExifTags.Base.Orientation] = tags.get(ExifTags.Base.Orientation, 1)
        ImageOps.exif_transpose(turned, in_place=True)
        return np.asarray(turned)

    grey_and_alpha = len(planes) == 2
    return np.dstack([upright(plane) for plane in (planes[[0, 0, 0, 1]] if grey_and_alpha else planes)])
