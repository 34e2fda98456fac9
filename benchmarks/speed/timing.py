"""Contenders take turns, a few calls at a time, so that a busy machine slows them all alike."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from absl import app

import repjax
from benchmarks import tables

# Does the work once, and waits for it.
Contender = Callable[[], object]


def seconds(contender: Contender) -> float:
    start = time.perf_counter()
    contender()
    return time.perf_counter() - start


def take_turns(contenders: Mapping[str, Contender], rounds: int, calls: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _round in range(rounds):
        for name, contender in contenders.items():
            contender()  # Refills the caches, while the last contender's threads stop spinning.
            times[name] += [seconds(contender) for _call in range(calls)]
    return times


def our_step(preset: str, overrides: Mapping[str, Any]) -> Contender:
    return stepping(*repjax.example_step(preset, overrides))


def stepping(step: Callable[[Any, Any], Any], state: Any, batch: Any) -> Contender:
    def run() -> object:
        nonlocal state
        state, _ = step(state, batch)
        return jax.block_until_ready(state)

    return run


def torch_device() -> str:
    """The one that JAX uses."""
    import torch

    if jax.device_count() > 1:
        raise app.UsageError("the PyTorch contenders use one device; make only one visible")
    torch.backends.cudnn.benchmark = True
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}, PyTorch {torch.__version__}, float32\n")
    return "cuda" if jax.default_backend() == "gpu" else "cpu"


def table(what: str, contenders: Mapping[str, Contender], rounds: int, calls: int) -> str:
    """Against the first contender."""
    first = {name: seconds(contender) for name, contender in contenders.items()}
    times = take_turns(contenders, rounds, calls)
    ours = next(iter(times))
    rows = [
        [
            name,
            f"{first[name]:.1f}",
            f"{1000 * min(each):.1f}",
            f"{1000 * np.median(each):.1f}",
            f"{np.median(each) / np.median(times[ours]):.2f}×",
        ]
        for name, each in times.items()
    ]
    return tables.markdown([what, "first call, s", "best, ms", "median, ms", f"median against {ours}"], rows)
