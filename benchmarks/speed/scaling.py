"""How the command's time and peak memory grow with the number of image files.

python -m benchmarks.speed.scaling [--counts=5000,50000] -- --config=skip_ganomaly_cifar10 --max_steps=20
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from absl import app, flags
from PIL import Image

from benchmarks import tables

COUNTS = flags.DEFINE_list("counts", ["5000", "50000"], "Files, in rising order.")
IMAGE_SIZE = flags.DEFINE_integer("image_size", 64, "Of the files, in pixels a side.")


def measured(*arguments: str) -> list[str]:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "repjax", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"repjax {arguments[0]} failed")
    return [f"{time.perf_counter() - start:.0f} s", f"{usage.ru_maxrss / 2**20:.2f} GB"]


def main(arguments: list[str]) -> None:
    rows, random, written = [], np.random.default_rng(0), 0
    with tempfile.TemporaryDirectory() as root:
        (data := Path(root, "data")).mkdir()
        # The first size runs twice, so that no row pays for compiling.
        for turn, count in enumerate(map(int, [COUNTS.value[0], *COUNTS.value])):
            for index in range(written, count):
                coarse = Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8))
                coarse.resize((IMAGE_SIZE.value,) * 2).save(data / f"{index}.jpg")
            written, run = count, f"{root}/run{turn}"
            fit = measured("fit", *arguments[1:], f"--data={data}", f"--out={run}")
            rows.append([f"{count:,}", *fit, *measured("score", f"--model={run}", f"--data={data}")])
    print(tables.markdown(["files", "fit", "its memory", "score", "its memory"], rows[1:]))


if __name__ == "__main__":
    app.run(main)
