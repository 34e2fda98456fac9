"""The report in the README's picture: drawn defects on scikit-image's brick wall, which is CC0.

    python -m benchmarks.defects.brick_report

It writes the folders bricks and report. All crops come from one photograph, so this illustrates and measures nothing.
"""

from pathlib import Path

import skimage.data

import repjax
from benchmarks.defects import drawn

if __name__ == "__main__":
    data = drawn.texture_set(Path("bricks"), skimage.data.brick(), skimage.data.brick(), training_images=60)
    repjax.fit(data).evaluate(data, out="report")
