"""From data and a config to a model."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from repjax import methods, presets, runs
from repjax.config import Config, DetectorConfig
from repjax.data import classes, examples
from repjax.data.classes import Classes
from repjax.data.examples import Examples
from repjax.data.items import Source
from repjax.data.sources import open_source
from repjax.errors import RepjaxError, listing
from repjax.files import PathLike
from repjax.model import Model, build_method, load, save
from repjax.tasks import conformal
from repjax.training import checkpoints, loop, parallel
from repjax.training.prediction import Predictor
from repjax.training.protocol import Variables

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
    """Learns the preset's task: what normal images look like, or how to tell classes apart.

    Args:
        data: an image, a video, a folder, a .zip, .npy or .npz file, an array, or a list of images.
        config: a preset's name, a .py file with `get_config()`, or a config.
        out: the run folder. The same call resumes it. None keeps the model in memory only.
        seed: fixes the weights, the order of the data, the noise and which images are held back.
        overrides: config fields by dotted name, as in `{"optimizer.learning_rate": 1e-4}`.
        max_steps: caps each training phase.
        labels: the class of each image of an array.
        normal: the classes that a detector learns from. By default those named good or normal, or the only one.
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
    source = open_source(data, "train", labels, resolved.input_spec)
    if isinstance(resolved, DetectorConfig):
        learnt = sorted(classes.normal_for_training(source, normal, anomalous))
    else:
        classes.refuse_for_classifier(normal=normal, anomalous=anomalous)
        learnt = sorted(classes.for_classifier(source))
    parallel.check_batch_size(resolved.batch_size)

    loaded, frozen = _read(source, learnt, resolved)
    training, held_back = _split(loaded.examples, resolved, seed, source.name)
    record = runs.Record(
        config=resolved.model_dump(),
        seed=seed,
        classes=learnt,
        image_shape=loaded.image_shape,
        training_images=len(training),
        data=loaded.fingerprint,
    )
    method = build_method(record)
    job = loop.Job(method, training, resolved.batch_size, seed, max_steps, folder, resolved.prediction_batch_size)
    if not folder:
        return _train(job, record, frozen, held_back)
    with runs.claim(folder, record):
        steps, finished_steps = sum(job.lengths), checkpoints.newest(runs.model_folder(folder))
        if finished_steps == steps:
            _log.info("%s is already finished", folder)
            return load(folder)
        if finished_steps and finished_steps > steps:
            raise RepjaxError(f"{folder} has already trained for {finished_steps} steps; pass another --out")
        model = _train(job, record, frozen, held_back)
        save(model, folder, steps)
        return model


def _read(source: Source, learnt: list[str], config: Config) -> tuple[examples.Loaded, Variables | None]:
    """The examples of these classes, and the weights of the frozen network that they have passed through."""
    spec, items = config.input_spec, [item for item in source.items if item.label in learnt]
    if len(items) < len(source.items):
        _log.info("using %d of %d %ss: %s", len(items), len(source.items), spec.noun, listing(learnt))
    weights = None
    describe: examples.Describe = iter
    if network := methods.frozen(config):
        weights = network.load()
        describe = Predictor(network.describe, weights, network.batch_size).each
    loaded = examples.load(items, learnt, spec, describe)
    if not isinstance(config, DetectorConfig):
        counts, names = np.bincount(loaded.examples.labels, minlength=len(learnt)), np.array(learnt)
        if not counts.all():
            raise RepjaxError(f"no {spec.noun} of {listing(names[counts == 0])} could be read; fix or remove the class")
        if (counts == 1).any():
            _log.warning("a class with one %s is seldom recognised: %s", spec.noun, listing(names[counts == 1]))
    return loaded, weights


def _split(everything: Examples, config: Config, seed: int, name: str) -> tuple[Examples, Examples | None]:
    """The training set, and what a detector holds back from it."""
    if not isinstance(config, DetectorConfig):
        return everything, None
    if len(everything) < 2:
        raise RepjaxError(f"{name} has one good image; it takes two, as one is held back for calibration")
    order = np.random.default_rng(seed).permutation(len(everything))
    held_back, training = np.split(order, [conformal.held_back_count(len(everything), config.calibration)])
    return everything.subset(np.sort(training)), everything.subset(held_back)


def _train(job: loop.Job, record: runs.Record, frozen: Variables | None, held_back: Examples | None) -> Model:
    devices = f"{jax.local_device_count()} × {jax.local_devices()[0].device_kind}"
    kept = f"; {len(held_back)} more are held back" if held_back else ""
    _log.info("training on %d examples with %s%s", len(job.examples), devices, kept)
    model = Model(record, loop.train(job), frozen=frozen)
    if held_back and isinstance(model.config, DetectorConfig):
        model.calibrate(held_back.take())
        if shortfall := conformal.shortfall(conformal.DEFAULT_RATE, len(held_back), model.config.calibration):
            _log.warning("%s", shortfall)
    return model
