"""From data and a config to a model."""

import contextlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from repjax import hosts, methods, presets, runs
from repjax.config import Config
from repjax.data import classes, loading, reading
from repjax.data.classes import Classes
from repjax.data.items import Source
from repjax.data.sources import open_source
from repjax.errors import RepjaxError, listing
from repjax.files import PathLike
from repjax.model import Detector, Model, build_method, create, load, save
from repjax.tasks import conformal, holding_back, smoothing
from repjax.training import checkpoints, loop, parallel
from repjax.training.prediction import Predictor
from repjax.training.protocol import Arrays, Batch, Variables
from repjax.training.state import Sweeper

_log = logging.getLogger(__name__)

_STRANGEST_NAMED = 5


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
    """Learns the preset's task: what normal images look like, how to tell classes apart, or codes without labels.

    Args:
        data: an image, a video, a folder, a .zip, .npy or .npz file, tfds:NAME, an array, or a list of images.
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
        hosts.from_leader(lambda: runs.check_free(folder, config=resolved.model_dump(), seed=seed))
    source = open_source(data, "train", labels, resolved.input_spec)
    if resolved.task == "detect":
        learnt = sorted(classes.normal_for_training(source, normal, anomalous))
    else:
        classes.refuse_detector_options(normal=normal, anomalous=anomalous)
        learnt = sorted(
            classes.for_classifier(source) if resolved.task == "classify" else {item.label for item in source.items}
        )
    parallel.check_batch_size(resolved.batch_size)

    loaded, frozen = _read(source, learnt, resolved)
    held_back = holding_back.choose(loaded.items, resolved, seed, source.name)
    training = loaded.examples.subset(np.setdiff1d(np.arange(len(loaded.examples)), held_back))
    record = runs.Record(
        config=resolved.model_dump(),
        seed=seed,
        classes=learnt,
        image_shape=loaded.image_shape,
        training_images=len(training),
        bits=loaded.bits,
        data=loaded.fingerprint,
    )
    method = build_method(record)
    job = loop.Job(method, training, resolved.batch_size, seed, max_steps, folder, resolved.prediction_batch_size)
    if not folder:
        return _train(job, record, frozen, loaded, held_back)
    with contextlib.ExitStack() as claimed:
        hosts.from_leader(lambda: claimed.enter_context(runs.claim(folder, record)))
        steps, finished_steps = sum(job.lengths), checkpoints.newest(runs.model_folder(folder))
        if finished_steps == steps:
            _log.info("%s is already finished", folder)
            return load(folder)
        if finished_steps and finished_steps > steps:
            raise RepjaxError(f"{folder} has already trained for {finished_steps} steps; pass another --out")
        model = _train(job, record, frozen, loaded, held_back)
        save(model, folder, steps)
        return model


def _read(source: Source, learnt: list[str], config: Config) -> tuple[loading.Loaded, Variables | None]:
    """The examples of these classes, and the weights of the frozen network that they have passed through."""
    spec, items = config.input_spec, [item for item in source.items if item.label in learnt]
    if len(items) < len(source.items):
        _log.info("using %d of %d %ss: %s", len(items), len(source.items), spec.noun, listing(learnt))
    spec = spec._replace(size=config.working_size(lambda: reading.typical_size(items)))
    weights = describe = None
    if network := methods.frozen(config):
        weights = network.load()
        describe = Predictor(network.describe, weights, network.batch_size).each
    loaded = loading.load(items, learnt, spec, describe, config.bits)
    if config.task == "classify":
        counts, names = np.bincount(loaded.examples.labels, minlength=len(learnt)), np.array(learnt)
        if not counts.all():
            raise RepjaxError(f"no {spec.noun} of {listing(names[counts == 0])} could be read; fix or remove the class")
        if (counts == 1).any():
            _log.warning("a class with one %s is seldom recognised: %s", spec.noun, listing(names[counts == 1]))
    return loaded, weights


def _train(
    job: loop.Job, record: runs.Record, frozen: Variables | None, loaded: loading.Loaded, held_back: np.ndarray
) -> Model:
    kept = f"; {len(held_back)} more are held back" * bool(len(held_back))
    _log.info("training on %d examples of %d×%d%s", len(job.examples), *record.image_shape[:2], kept)
    devices = jax.device_count(), jax.devices()[0].device_kind, jax.process_count()
    _log.info("devices: %d × %s in %d process(es); global batch: %d", *devices, job.batch_size)
    model = create(record, variables=loop.train(job), frozen=frozen)
    if isinstance(model, Detector):
        _calibrate(model, job, loaded, held_back)
    return model


def _calibrate(model: Detector, job: loop.Job, loaded: loading.Loaded, held_back: np.ndarray) -> None:
    def detect(variables: Variables, batch: Batch) -> Arrays:
        outputs = job.method.outputs["detect"](variables, batch.inputs)
        return {"score": outputs["score"], "peak": outputs["heatmap"].max(axis=(1, 2))}

    config, unseen = model.config, np.arange(len(loaded.examples)) if job.method.held_out else held_back
    items = [loaded.items[index] for index in unseen]
    sweep = Sweeper(loaded.examples.subset(unseen), config.prediction_batch_size)
    found = sweep(job.method.held_out or detect, model.variables)
    model.calibration_scores = scores = smoothing.within_clips(found["score"], items, config.smoothing)
    if config.heat_has_own_scale:
        model.heat_threshold = np.asarray(np.quantile(found["peak"], 1 - conformal.DEFAULT_RATE))
    if not np.isfinite(scores).all():
        raise RepjaxError("the model gives scores that are not finite; fit it with a lower learning rate")
    model.strangest = [(items[each].name, float(scores[each])) for each in np.argsort(-scores, kind="stable")]
    _log.info("the strangest good images, against a usual score of %.3g; remove any with a defect:", np.median(scores))
    for path, score in model.strangest[:_STRANGEST_NAMED]:
        _log.info("  %.3g  %s", score, path)
    if shortfall := conformal.shortfall(conformal.DEFAULT_RATE, len(scores), config.hold_back):
        _log.warning("%s", shortfall)
    else:
        _log.info("%d scores support false-alarm rates of %g and up", len(scores), conformal.lowest_rate(len(scores)))
