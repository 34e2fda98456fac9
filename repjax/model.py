"""A fitted model, and loading one from its run folder."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from repjax import methods, presets, report, runs
from repjax.data import classes, reading
from repjax.data.classes import Classes
from repjax.data.items import Source
from repjax.data.sources import open_source
from repjax.errors import RepjaxError
from repjax.files import PathLike
from repjax.tasks import conformal, detect
from repjax.tasks.evaluation import Evaluation, evaluate, ground_truth
from repjax.training import checkpoints
from repjax.training.prediction import Predictor
from repjax.training.protocol import DataShape, Method, Variables

_log = logging.getLogger(__name__)


def build_method(record: runs.Record) -> Method:
    config = presets.resolve(record.config)
    shape = DataShape(record.image_shape, record.training_images, len(record.classes))
    return methods.find(config.method).build(config, shape)


class Model:
    """What `fit` and `load` return. `data` is anything that `fit` takes; of two parts, the test part is read."""

    def __init__(self, record: runs.Record, variables: Variables, calibration_scores: np.ndarray) -> None:
        self.record, self.variables, self.calibration_scores = record, variables, calibration_scores
        self.config = presets.resolve(record.config)
        self._predictor = Predictor(build_method(record).outputs["detect"], variables, self.config.batch_size)

    def calibrate(self, held_back: np.ndarray) -> None:
        """Takes the scores of these pixels as the reference for p-values."""
        self.calibration_scores = detect.measure(self._predictor, held_back, self.record.image_shape)[0]

    def score(
        self, data: Any, false_alarm_rate: float | None = None, *, out: PathLike | None = None
    ) -> detect.Detection:
        """Scores, p-values, verdicts and heat maps. The rate defaults to 0.05; `out` is a folder for the report."""
        folder, source = _report_folder(out), open_source(data, "test")
        detection = self._detect(source, false_alarm_rate)
        if folder:
            report.write(folder, source.name, detection)
        return detection

    def evaluate(self, data: Any, false_alarm_rate: float | None = None, **options: Any) -> dict[str, float | None]:
        """The metrics of `evaluation`, which takes the same arguments."""
        return self.evaluation(data, false_alarm_rate, **options).metrics

    def evaluation(
        self,
        data: Any,
        false_alarm_rate: float | None = None,
        *,
        out: PathLike | None = None,
        labels: Any = None,
        normal: Classes = None,
        anomalous: Classes = None,
    ) -> Evaluation:
        """Scores labelled images and measures the result. By default, the classes trained on are normal."""
        folder, source = _report_folder(out), open_source(data, "test", labels)
        truth = ground_truth(source, classes.chosen_normal(source, normal, anomalous) or self.record.classes)
        result = evaluate(self._detect(source, false_alarm_rate), truth)
        if folder:
            report.write(folder, source.name, result.detection, result)
        return result

    def _detect(self, source: Source, asked_rate: float | None) -> detect.Detection:
        rate = conformal.DEFAULT_RATE if asked_rate is None else asked_rate
        shortfall = conformal.shortfall(rate, len(self.calibration_scores), self.config.calibration)
        if shortfall and asked_rate is not None:
            raise RepjaxError(shortfall)
        if shortfall:
            _log.warning("no verdicts: %s", shortfall)
        readings = reading.read(source.items, self.config.image_size, "scoring")
        score, heatmap, error = detect.measure(self._predictor, readings, self.record.image_shape)
        if len(failed := np.flatnonzero(error)):
            first = f"{source.items[failed[0]].path} ({error[failed[0]]})"
            _log.warning("%d of %d images have no score, starting with %s", len(failed), len(error), first)
        p_value = conformal.p_values(self.calibration_scores, score)
        threshold = conformal.threshold(self.calibration_scores, rate)
        return detect.Detection(source.items, score, p_value, heatmap, error, rate, threshold, shortfall)


def _report_folder(out: PathLike | None) -> Path | None:
    folder = None if out is None else Path(out).expanduser()
    if folder:
        report.check_free(folder)
    return folder


def load(run: PathLike) -> Model:
    """The model that `fit` left in the folder `run`."""
    folder = Path(run).expanduser()
    record = runs.read_record(folder)
    steps = checkpoints.newest(runs.model_folder(folder))
    if steps is None:
        raise RepjaxError(f"{folder} has not finished training; run its `repjax fit` command again to resume")
    return Model(record, **checkpoints.load(runs.model_folder(folder), steps))
