"""Sizes far above real use, checked before anything is unpacked or decoded."""

import zipfile
from pathlib import Path

from repjax.errors import RepjaxError

MOST_PIXELS = 160_000_000
MOST_FRAMES = 1_000_000
# A zip may unpack to this, or to so many times its own size if that is more.
ALWAYS_UNPACKED, MOST_COMPRESSION = 2**30, 100


def too_many_pixels() -> RepjaxError:
    return RepjaxError(f"it has over {MOST_PIXELS:,} pixels, which is the limit; shrink it, or cut it into tiles")


def check_pixels(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise too_many_pixels()


def check_frames(count: int) -> None:
    if count > MOST_FRAMES:
        raise RepjaxError(f"it has over {MOST_FRAMES:,} frames, which is the limit; cut it into clips")


def check_zip(path: Path, archive: zipfile.ZipFile) -> None:
    """`zipfile` never unpacks more than a member declares."""
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > (limit := max(ALWAYS_UNPACKED, MOST_COMPRESSION * path.stat().st_size)):
        raise RepjaxError(
            f"{path} unpacks to {unpacked / 2**30:.1f} GiB, and the limit for a file of its size is "
            f"{limit / 2**30:.1f}; if you trust it, unpack it yourself"
        )
