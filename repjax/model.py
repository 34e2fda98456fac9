"""A fitted model, and loading one from its run folder."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from repjax import methods, presets, runs
from repjax.data import classes, reading
from repjax.data.classes import Classes
from repjax.data.items import Source
from repjax.data.sources import open_source
from repjax.errors import RepjaxError
from repjax.files import PathLike
from repjax.tasks import conformal, detect, evaluation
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

    def score(self, data: Any, false_alarm_rate: float | None = None) -> detect.Detection:
        """Scores, p-values, verdicts and heat maps. The rate defaults to 0.05."""
        return self._detect(open_source(data, "test"), false_alarm_rate)

    def evaluate(self, data: Any, false_alarm_rate: float | None = None, **labelling: Any) -> dict[str, float | None]:
        """The metrics of `evaluation`, which takes the same arguments."""
        return self.evaluation(data, false_alarm_rate, **labelling).metrics

    def evaluation(
        self,
        data: Any,
        false_alarm_rate: float | None = None,
        *,
        labels: Any = None,
        normal: Classes = None,
        anomalous: Classes = None,
    ) -> evaluation.Evaluation:
        """Scores labelled images and measures the result. By default, the classes trained on are normal."""
        source = open_source(data, "test", labels)
        truth = evaluation.ground_truth(source, classes.chosen_normal(source, normal, anomalous) or self.record.classes)
        return evaluation.evaluate(self._detect(source, false_alarm_rate), truth)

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
        return detect.Detection(source.items, score, p_value, heatmap, error, rate, shortfall)


def load(run: PathLike) -> Model:
    """The model that `fit` left in the folder `run`."""
    folder = Path(run).expanduser()
    record = runs.read_record(folder)
    steps = checkpoints.newest(runs.model_folder(folder))
    if steps is None:
        raise RepjaxError(f"{folder} has not finished training; run its `repjax fit` command again to resume")
    return Model(record, **checkpoints.load(runs.model_folder(folder), steps))
