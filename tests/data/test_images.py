import io

import numpy as np
import pytest
from PIL import Image

from repjax import RepjaxError
from repjax.data import image_files, images

GREY = np.random.default_rng(0).integers(256, size=(6, 9), dtype=np.uint8)
COLOUR = np.random.default_rng(1).integers(256, size=(6, 9, 3), dtype=np.uint8)


def decoded(image, file_format="png", **options):
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return images.from_array(image_files.decode(file))


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("file_format", ["png", "tiff"])
def test_every_mode_gives_the_same_grey(mode, file_format):
    pixels = decoded(Image.fromarray(GREY).convert(mode), file_format)
    assert images.is_grey(pixels)
    np.testing.assert_array_equal(images.with_channels(pixels, 1)[..., 0], GREY.astype(int) * 257)


@pytest.mark.parametrize("file_format", ["png", "tiff", "ppm"])
def test_sixteen_bits_are_kept(file_format):
    deep = GREY.astype(np.uint16) * 200 + 7
    np.testing.assert_array_equal(decoded(Image.fromarray(deep), file_format)[..., 0], deep)


@pytest.mark.parametrize("file_format", ["png", "tiff"])
def test_exif_rotation_is_applied(file_format):
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = decoded(Image.fromarray(np.rot90(COLOUR)), file_format, exif=exif)
    np.testing.assert_array_equal(pixels // 257, COLOUR)


def test_what_is_transparent_is_black():
    assert not images.from_array(np.dstack([COLOUR, 0 * GREY])).any()


def test_a_stack_of_frames_is_not_taken_for_its_first():
    with pytest.raises(RepjaxError, match="several frames"):
        decoded(Image.fromarray(GREY), "tiff", save_all=True, append_images=[Image.fromarray(255 - GREY)])


def test_floats_and_bytes_agree():
    np.testing.assert_array_equal(images.from_array(COLOUR / 255), images.from_array(COLOUR))


def test_luma_and_resizing_match_pillow():
    pixels, image = images.from_array(COLOUR), Image.fromarray(COLOUR)
    np.testing.assert_allclose(images.with_channels(pixels, 1)[..., 0] / 257, image.convert("L"), atol=0.51)
    np.testing.assert_allclose(images.resize(pixels, 3, 4) / 257, image.resize((4, 3), Image.BILINEAR), atol=1)
