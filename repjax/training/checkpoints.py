"""Numbered snapshots of a pytree, of which the newest is kept. The only module that uses Orbax."""

from pathlib import Path
from typing import Any

import jax
from orbax.checkpoint import v1 as ocp

from repjax.errors import RepjaxError


def _open(folder: Path, *, writing: bool = False) -> ocp.training.Checkpointer:
    """Only the writer may clear away what a kill left half saved: a reader could meet a save in progress."""
    keep_newest = ocp.training.preservation_policies.LatestN(1)
    return ocp.training.Checkpointer(
        folder.absolute(), preservation_policy=keep_newest, cleanup_tmp_directories=writing
    )


def newest(folder: Path) -> int | None:
    """The number of the newest complete snapshot."""
    if not folder.is_dir():
        return None
    with _open(folder) as checkpointer:
        return checkpointer.latest.step if checkpointer.latest else None


def save(folder: Path, number: int, tree: Any) -> None:
    """The older snapshot goes only once this one is complete."""
    with _open(folder, writing=True) as checkpointer:
        checkpointer.save(number, jax.device_get(tree))


def load(folder: Path, number: int) -> Any:
    """NumPy arrays, whichever devices they were saved from."""
    try:
        with _open(folder) as checkpointer:
            return checkpointer.load(number)
    except Exception as error:  # Orbax and TensorStore have no common error for damaged files.
        raise RepjaxError(f"checkpoint {folder / str(number)} cannot be read; restore it from a copy") from error
