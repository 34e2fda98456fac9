"""A fitted model, and loading one from its run folder."""

import functools
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from repjax import export, methods, presets, report, runs
from repjax.config import DetectorConfig
from repjax.data import classes, reading
from repjax.data.classes import Classes
from repjax.data.items import Source
from repjax.data.sources import open_source
from repjax.errors import RepjaxError
from repjax.files import PathLike, write_whole
from repjax.report import table
from repjax.tasks import classify, conformal, detect, embed, evaluation, pipeline
from repjax.tasks.classify import Classification
from repjax.training import checkpoints
from repjax.training.prediction import Predictor
from repjax.training.protocol import Arrays, DataShape, Method, Variables

_log = logging.getLogger(__name__)

AnyEvaluation = evaluation.Evaluation | classify.Evaluation

# For each task, its command, and a preset that can do it.
_TASKS = {"detect": ("score", "detect"), "classify": ("classify", "classify"), "embed": ("embed", "classify")}


def build_method(record: runs.Record) -> Method:
    config = presets.resolve(record.config)
    shape = DataShape(record.image_shape, record.training_images, len(record.classes))
    return methods.find(config.method).build(config, shape)


class Model:
    """What `fit` and `load` return. `data` is anything that `fit` takes; of two parts, the test part is read."""

    def __init__(
        self,
        record: runs.Record,
        variables: Variables,
        calibration_scores: np.ndarray | None = None,
        frozen: Variables | None = None,
    ) -> None:
        self.record, self.variables, self.frozen = record, variables, frozen
        self.calibration_scores = np.empty(0) if calibration_scores is None else calibration_scores
        # Set by `fit`: good images and their scores as if unseen, worst first.
        self.strangest: list[tuple[str, float]] = []
        self.config = presets.resolve(record.config)
        self._spec = self.config.input_spec._replace(size=record.image_shape[:2], channels=record.image_shape[2])
        self._outputs = build_method(record).outputs
        self._pipelines: dict[str, pipeline.Pipeline] = {}

    def score(
        self, data: Any, false_alarm_rate: float | None = None, *, out: PathLike | None = None
    ) -> detect.Detection:
        """Scores, p-values, verdicts and heat maps. The rate defaults to 0.05; `out` is a folder for the report."""
        folder, source = _report_folder(out), self._open("detect", data)
        detection = self._detect(source, false_alarm_rate)
        if folder:
            report.write_detection(folder, source.name, detection)
        return detection

    def classify(self, data: Any) -> Classification:
        """Labels, confidences and every class's probability."""
        return self._classify(self._open("classify", data))

    def embed(self, data: Any) -> np.ndarray:
        """One row per item, NaN if it cannot be read. For more than memory holds, use `save_embeddings`."""
        source = self._open("embed", data)
        return pipeline.collect(self._rows("embed", source), len(source.items))[0]["embedding"]

    def save_embeddings(self, data: Any, out: PathLike) -> np.ndarray:
        """Writes the arrays `path`, `embedding` and `error` to the .npz file `out`, and gives the last."""
        embed.check_free(path := Path(out).expanduser())
        source = self._open("embed", data)
        return embed.save(path, source.items, self._rows("embed", source))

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
    ) -> AnyEvaluation:
        """Does the preset's task on labelled data, and measures it. To a detector, its classes are the normal ones."""
        folder, source = _report_folder(out), self._open(self.config.task, data, labels)
        if self.config.task == "classify":
            classes.refuse_for_classifier(normal=normal, anomalous=anomalous, false_alarm_rate=false_alarm_rate)
            truth = classify.ground_truth(source, self.record.classes)
            classified = classify.evaluate(self._classify(source), truth)
            if folder:
                report.write_classification(folder, source.name, classified)
            return classified
        truth = evaluation.ground_truth(source, classes.chosen_normal(source, normal, anomalous) or self.record.classes)
        detected = evaluation.evaluate(self._detect(source, false_alarm_rate), truth)
        if folder:
            report.write_detection(folder, source.name, detected.result, detected)
        return detected

    def export(self, out: PathLike, false_alarm_rate: float | None = None) -> None:
        """Writes one file that `jax.export.deserialize` reads. A detector's verdicts in it are at this rate."""
        export.check_free(path := Path(out).expanduser())
        finish: Callable[..., Any]
        if self.config.task == "classify":
            classes.refuse_for_classifier(false_alarm_rate=false_alarm_rate)
            finish = functools.partial(export.classification, self.record.classes)
        else:
            _, threshold, _ = self._threshold(conformal.DEFAULT_RATE if false_alarm_rate is None else false_alarm_rate)
            assert threshold is not None
            finish = functools.partial(export.detection, self.calibration_scores, threshold)
        network = methods.frozen(self.config)

        def predict(pixels: jax.Array) -> Arrays:
            inputs = network.describe(self.frozen or {}, pixels) if network else pixels
            return {name: x for output in self._outputs.values() for name, x in output(self.variables, inputs).items()}

        export.save(path, self._spec, predict, finish)

    def _threshold(self, asked_rate: float | None) -> tuple[float, float | None, str | None]:
        """The rate, its threshold, and why there is none. That is an error only if the rate was asked for."""
        assert isinstance(self.config, DetectorConfig)
        rate = conformal.DEFAULT_RATE if asked_rate is None else asked_rate
        shortfall = conformal.shortfall(rate, len(self.calibration_scores), self.config.hold_back)
        if shortfall and asked_rate is not None:
            raise RepjaxError(shortfall)
        if shortfall:
            _log.warning("no verdicts: %s", shortfall)
        return rate, conformal.threshold(self.calibration_scores, rate), shortfall

    def _detect(self, source: Source, asked_rate: float | None) -> detect.Detection:
        verdict_rule, (items, sizes) = self._threshold(asked_rate), reading.noting_sizes(source.items)
        outputs, error = pipeline.collect(self._rows("detect", source._replace(items=items)), len(items))
        p_value = conformal.p_values(self.calibration_scores, outputs["score"])
        return detect.Detection(items, outputs["score"], p_value, outputs["heatmap"], sizes, error, *verdict_rule)

    def _classify(self, source: Source) -> Classification:
        outputs, error = pipeline.collect(self._rows("classify", source), len(source.items))
        return Classification(source.items, self.record.classes, outputs["logits"], error)

    def _open(self, task: str, data: Any, labels: Any = None) -> Source:
        if task not in self._outputs:
            command, preset = _TASKS[task]
            can = " and ".join(_TASKS[each][0] for each in self._outputs)
            raise RepjaxError(f"this model can {can}, but not {command}; for that, fit one with --config={preset}")
        return open_source(data, "test", labels, self._spec)

    def _rows(self, task: str, source: Source) -> Iterator[pipeline.Row]:
        rows = self._pipeline(task)(reading.read(source.items, self._spec, _TASKS[task][0]))
        return pipeline.with_warning(rows, source.items, self._spec.noun)

    def _pipeline(self, task: str) -> pipeline.Pipeline:
        if task not in self._pipelines:
            last = Predictor(self._outputs[task], self.variables, self.config.prediction_batch_size)
            self._pipelines[task] = pipeline.Pipeline([*self._first_stages, last], self._spec)
        return self._pipelines[task]

    @functools.cached_property
    def _first_stages(self) -> list[Predictor]:
        """Apart from the rest, so that all tasks and `fit` share one compiled backbone."""
        network = methods.frozen(self.config)
        return [Predictor(network.describe, self.frozen or {}, network.batch_size)] if network else []


def _report_folder(out: PathLike | None) -> Path | None:
    folder = None if out is None else Path(out).expanduser()
    if folder:
        report.check_free(folder)
    return folder


def save(model: Model, run: Path, steps: int) -> None:
    tree: dict[str, Any] = {"variables": model.variables}
    if len(model.calibration_scores):
        tree["calibration_scores"] = model.calibration_scores
    if model.frozen:
        tree["frozen"] = model.frozen
    if model.strangest:
        write_whole(run / runs.STRANGEST, table.of_strangest(model.strangest))
    checkpoints.save(runs.model_folder(run), steps, tree)


def load(run: PathLike) -> Model:
    """The model that `fit` left in the folder `run`."""
    folder = Path(run).expanduser()
    record = runs.read_record(folder)
    steps = checkpoints.newest(runs.model_folder(folder))
    if steps is None:
        raise RepjaxError(f"{folder} has not finished training; run its `repjax fit` command again to resume")
    return Model(record, **checkpoints.load(runs.model_folder(folder), steps))
