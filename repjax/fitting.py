"""From data and a config to a calibrated model."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from repjax import presets, runs
from repjax.config import Config
from repjax.data import classes, examples
from repjax.data.classes import Classes
from repjax.data.items import Source
from repjax.data.sources import open_source
from repjax.errors import RepjaxError, listing
from repjax.files import PathLike
from repjax.model import Model, build_method, load
from repjax.tasks import conformal
from repjax.training import checkpoints, loop, parallel

_log = logging.getLogger(__name__)


def fit(
    data: Any,
    config: presets.ConfigLike = "detect",
    out: PathLike | None = None,
    seed: int = 0,
    *,
    overrides: Mapping[str, Any] | None = None,
    max_steps: int | None = None,
    labels: Any = None,
    normal: Classes = None,
    anomalous: Classes = None,
) -> Model:
    """Learns what normal images look like, holding some back to calibrate the scores.

    Args:
        data: an image, a folder, a .zip, .npy or .npz file, an array, or a list of images.
        config: a preset's name, a .py file with `get_config()`, or a config.
        out: the run folder. The same call resumes it. None keeps the model in memory only.
        seed: fixes the weights, the order of the data, the noise and which images are held back.
        overrides: config fields by dotted name, as in `{"optimizer.learning_rate": 1e-4}`.
        max_steps: caps each training phase.
        labels: the class of each image of an array.
        normal: the classes to learn from. By default those named good or normal, or the only one.
        anomalous: the classes to leave out, instead.
    """
    resolved = presets.resolve(config, overrides)
    if max_steps is not None and max_steps < 1:
        raise RepjaxError(f"--max_steps must be at least 1, not {max_steps}")
    if not 0 <= seed < 2**32:
        raise RepjaxError(f"--seed must lie between 0 and {2**32 - 1}, not {seed}")
    folder = None if out is None else Path(out).expanduser()
    if folder:
        runs.check_free(folder, config=resolved.model_dump(), seed=seed)
    source = open_source(data, "train", labels)
    normal_classes = sorted(classes.normal_for_training(source, normal, anomalous))
    parallel.check_batch_size(resolved.batch_size)

    record, training, held_back = _read(source, normal_classes, resolved, seed)
    job = loop.Job(build_method(record), training, resolved.batch_size, seed, max_steps, folder)
    if not folder:
        return _train(job, record, held_back)
    with runs.claim(folder, record):
        steps, finished_steps = sum(job.lengths), checkpoints.newest(runs.model_folder(folder))
        if finished_steps == steps:
            _log.info("%s is already finished", folder)
            return load(folder)
        if finished_steps and finished_steps > steps:
            raise RepjaxError(f"{folder} has already trained for {finished_steps} steps; pass another --out")
        model = _train(job, record, held_back)
        tree = {"variables": model.variables, "calibration_scores": model.calibration_scores}
        checkpoints.save(runs.model_folder(folder), steps, tree)
        return model


def _read(
    source: Source, normal_classes: list[str], config: Config, seed: int
) -> tuple[runs.Record, examples.Examples, np.ndarray]:
    """The run's record, its training set, and the pixels of the held-back images."""
    items = [item for item in source.items if item.label in normal_classes]
    good = examples.load(items, normal_classes, config.image_size, config.channels)
    if len(good) < 2:
        raise RepjaxError(f"{source.name} has one good image; it takes two, as one is held back for calibration")
    order = np.random.default_rng(seed).permutation(len(good))
    held_back, training = np.split(order, [conformal.held_back_count(len(good), config.calibration)])
    record = runs.Record(
        config=config.model_dump(),
        seed=seed,
        classes=normal_classes,
        image_shape=good.pixels.shape[1:],
        training_images=len(training),
        data=good.fingerprint(),
    )
    if len(items) < len(source.items):
        _log.info("using %d of %d images: %s", len(items), len(source.items), listing(normal_classes))
    return record, good[np.sort(training)], good.pixels[held_back]


def _train(job: loop.Job, record: runs.Record, held_back: np.ndarray) -> Model:
    devices = f"{jax.local_device_count()} × {jax.local_devices()[0].device_kind}"
    _log.info("training on %d images with %s; %d are held back", len(job.examples), devices, len(held_back))
    model = Model(record, loop.train(job), calibration_scores=np.empty(0))
    model.calibrate(held_back)
    if shortfall := conformal.shortfall(conformal.DEFAULT_RATE, len(held_back), model.config.calibration):
        _log.warning("%s", shortfall)
    return model
