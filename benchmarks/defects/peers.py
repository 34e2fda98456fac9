"""`detect` beside anomalib's PatchCore and PaDiM on the CPU: accuracy, time and peak memory.

    python -m benchmarks.defects.peers --data=magnetic_tile.zip

Every fit and every scoring is a process of its own, timed from start to exit. The same code measures all accuracies.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from absl import app, flags

from benchmarks import tables
from repjax.data.sources import open_source
from repjax.tasks import evaluation
from repjax.tasks.detect import Detection

DATA = flags.DEFINE_string("data", None, "In MVTec's layout.", required=True)
_METRICS = {"auroc": "image AUROC", "pixel_auroc": "pixel AUROC", "aupro": "AUPRO"}
_NO_OUTPUT = (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)


def cost(*arguments: str) -> tuple[float, float]:
    """The seconds and gigabytes of a Python module."""
    start = time.perf_counter()
    process = os.posix_spawn(sys.executable, [sys.executable, "-m", *arguments], os.environ, file_actions=[_NO_OUTPUT])
    _, status, usage = os.wait4(process, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def peer_metrics(folder: Path) -> dict[str, float | None]:
    source = open_source(DATA.value, "test")
    sizes, count = np.array([item.read().shape[:2] for item in source.items]), len(source.items)
    with np.load(folder / "scores.npz") as saved:
        score, heatmap = saved["score"], saved["heatmap"]
    result = Detection(source.items, score, np.ones(count), heatmap, sizes, np.full(count, ""), 0, None, "none", None)
    return evaluation.evaluate(result, evaluation.ground_truth(source, ())).metrics


def main(_: list[str]) -> None:
    data, costs, metrics = f"--data={DATA.value}", {}, {}
    with tempfile.TemporaryDirectory() as root:
        # An empty cache, so that our times include compiling.
        os.environ |= {"JAX_COMPILATION_CACHE_DIR": f"{root}/cache", "JAX_PLATFORMS": "cpu"}
        run = f"{root}/run"
        costs["repjax"] = [cost("repjax", "fit", data, f"--out={run}"), cost("repjax", "score", data, f"--model={run}")]
        for peer in ("PatchCore", "PaDiM"):
            Path(root, peer).mkdir()
            arguments = "benchmarks.defects.anomalib_peer", data, f"--peer={peer}", f"--out={root}/{peer}"
            costs[peer] = [cost(*arguments, f"--stage={stage}") for stage in ("fit", "score")]
        printed = subprocess.check_output([sys.executable, "-m", "repjax", "eval", data, f"--model={run}"], text=True)
        print(printed)
        metrics = {name: json.loads(printed) if name == "repjax" else peer_metrics(Path(root, name)) for name in costs}

    def row(name: str) -> list[str]:
        times = [
            f"{own[0]:.0f} s ({own[0] / ours[0]:.1f}×)" for own, ours in zip(costs[name], costs["repjax"], strict=True)
        ]
        accuracies = [f"{metrics[name].get(key, np.nan):.3f}" for key in _METRICS]
        return [name, *accuracies, *times, f"{max(memory for _, memory in costs[name]):.1f} GB"]

    print(tables.markdown(["", *_METRICS.values(), "fit", "score", "peak memory"], map(row, costs)))


if __name__ == "__main__":
    app.run(main)
