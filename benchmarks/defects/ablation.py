"""Each setting of `detect`, changed alone, on drawn defects. No test image is read.

python -m benchmarks.defects.ablation --tiles=magnetic_tile.zip --walkway=ucsd_ped1_subset.zip
"""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
from absl import app, flags

import repjax
from benchmarks import tables
from benchmarks.defects import drawn
from repjax.data.items import Item
from repjax.data.sources import open_source

TILES = flags.DEFINE_string("tiles", None, "Magnetic Tile Defects, in MVTec's layout.", required=True)
WALKWAY = flags.DEFINE_string("walkway", None, "UCSD Ped1, as frames.", required=True)
# A longer pause between two capture numbers means another tile.
_SAME_TILE = 300

VARIANTS: dict[str, dict[str, Any]] = {
    "`detect`": {},
    "blocks 7 to 10": {"backbone.first_block": 7, "backbone.last_block": 10},
    "blocks 3 to 6": {"backbone.first_block": 3, "backbone.last_block": 6},
    "no dropout": {"denoiser.dropout": 0},
    "no context": {"score.context_weight": 0},
    "the worst patch alone": {"score.worst_patches": 1},
    "`image_size` 336": {"image_size": 336},
}


def grey(items: list[Item]) -> list[np.ndarray]:
    return [(item.read()[..., 0] >> 8).astype(np.uint8) for item in items]


def validation_sets(root: Path) -> list[Path]:
    tiles = open_source(TILES.value, "train").items
    numbers = np.array([int(re.findall(r"num_(\d+)", item.path)[0]) for item in tiles])
    ordered, random = np.sort(numbers), np.random.default_rng(0)
    is_unseen = np.searchsorted(ordered[1:][np.diff(ordered) > _SAME_TILE], numbers, side="right") % 3 == 0
    train, unseen = (grey([tiles[i] for i in random.permutation(np.flatnonzero(is_unseen == side))]) for side in (0, 1))
    frames = grey(open_source(WALKWAY.value, "train").items)
    brick, gravel = skimage.data.brick(), skimage.data.gravel()
    return [
        drawn.write_set(root / "tiles", train[:200], unseen[:100], each_kind=25),
        drawn.write_set(root / "walkway", frames[:450:8], frames[500::7], each_kind=10),
        drawn.texture_set(root / "brick", brick[:300], brick[300:]),
        drawn.texture_set(root / "gravel", gravel[:300], gravel[300:]),
    ]


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as root:
        sets, rows = validation_sets(Path(root)), []
        for name, overrides in VARIANTS.items():
            results = [repjax.fit(data, overrides=overrides).evaluate(data) for data in sets]
            image, pixel = (np.array([result[key] for result in results]) for key in ("auroc", "pixel_auroc"))
            rows.append([name, *(f"{value:.3f}" for value in (*image, image.mean(), pixel.mean()))])
            print(tables.markdown(["AUROC", *(data.name for data in sets), "mean", "pixels"], rows), flush=True)


if __name__ == "__main__":
    app.run(main)
