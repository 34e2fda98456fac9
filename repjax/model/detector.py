"""A model that knows what normal images look like. Its classes are the normal ones."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from repjax import export, report, runs
from repjax.data import classes
from repjax.data.classes import Classes
from repjax.data.items import Source
from repjax.errors import RepjaxError
from repjax.files import PathLike
from repjax.model.base import GALLERY_COLUMNS, Model
from repjax.tasks import conformal, evaluation, smoothing, thresholds
from repjax.tasks.classify import Classification
from repjax.tasks.detect import Detection
from repjax.training.protocol import Variables

_GALLERY_CLASSES = 10


class Detector(Model):
    def __init__(
        self,
        record: runs.Record,
        variables: Variables,
        frozen: Variables | None = None,
        calibration_scores: np.ndarray | None = None,
        heat_threshold: np.ndarray | None = None,
    ) -> None:
        super().__init__(record, variables, frozen)
        self.calibration_scores = np.empty(0) if calibration_scores is None else calibration_scores
        # Where heat is not on the score's scale: what a good image's hottest pixel seldom passes.
        self.heat_threshold = heat_threshold
        # Set by `fit`: good images and their scores as if unseen, worst first.
        self.strangest: list[tuple[str, float]] = []

    def score(
        self,
        data: Any,
        false_alarm_rate: float | None = None,
        *,
        threshold: float | None = None,
        out: PathLike | None = None,
    ) -> Detection:
        folder, source = report.free_folder(out), self._runner.open("detect", data)
        detection = self._detect(source, self._rule(false_alarm_rate, threshold))
        if folder:
            report.write_detection(folder, source.name, detection, gallery=self._gallery(source, detection))
        return detection

    def best_threshold(
        self, data: Any, *, labels: Any = None, normal: Classes = None, anomalous: Classes = None
    ) -> dict[str, float | None]:
        source = self._runner.open("detect", data, labels)
        truth = self._truth(source, normal, anomalous)
        detection = self._detect(source, thresholds.rule(self.calibration_scores, self.config.hold_back))
        if failed := np.count_nonzero(detection.error):
            raise RepjaxError(
                f"{failed} of the images cannot be read, and would sway the threshold; fix or remove them"
            )
        return thresholds.compare(detection.score, truth, detection.threshold)

    def classify(
        self, data: Any, false_alarm_rate: float | None = None, *, threshold: float | None = None
    ) -> Classification:
        source = self._runner.open("classify", data)
        return self._named(self._detect(source, self._rule(false_alarm_rate, threshold, required=True)))

    def stored(self) -> dict[str, Any]:
        heat = {} if self.heat_threshold is None else {"heat_threshold": self.heat_threshold}
        return super().stored() | {"calibration_scores": self.calibration_scores} | heat

    def _evaluate(self, source: Source, folder: Path | None, **options: Any) -> evaluation.Evaluation:
        truth = self._truth(source, options["normal"], options["anomalous"])
        detection = self._detect(source, self._rule(options["false_alarm_rate"], options["threshold"]))
        result = evaluation.evaluate(detection, truth)
        if "classify" in self._method.outputs:
            open_set = evaluation.of_open_set(detection, truth, self.record.classes)
            result = dataclasses.replace(result, metrics=result.metrics | open_set)
        if folder:
            report.write_detection(folder, source.name, detection, result, self._gallery(source, detection))
        return result

    def _exported(self, **options: Any) -> Callable[..., Any]:
        if self.config.input_spec.motion or self.config.smoothing:
            raise RepjaxError("an export scores single frames; fit a model without video.motion and video.smoothing")
        rule = self._rule(options["false_alarm_rate"], options["threshold"], required=True)
        assert rule.threshold is not None
        named = self.record.classes if "classify" in self._method.outputs else []
        return functools.partial(export.detection, self.calibration_scores, rule.threshold, named)

    def _rule(self, rate: float | None, threshold: float | None, *, required: bool = False) -> thresholds.Rule:
        return thresholds.rule(self.calibration_scores, self.config.hold_back, rate, threshold, required=required)

    def _truth(self, source: Source, normal: Classes, anomalous: Classes) -> np.ndarray:
        return evaluation.ground_truth(source, classes.chosen_normal(source, normal, anomalous) or self.record.classes)

    def _detect(self, source: Source, rule: thresholds.Rule) -> Detection:
        outputs, error = self._runner.collect("detect", source, on_disk=["heatmap"])
        items, sizes = source.items, outputs.pop("size")
        score, grid, logits = outputs.pop("score"), outputs.pop("heatmap"), outputs.pop("logits", None)
        score = smoothing.within_clips(score, items, self.config.smoothing)
        p_value = conformal.p_values(self.calibration_scores, score)
        heat = rule.threshold if self.heat_threshold is None else float(self.heat_threshold)
        return Detection(items, score, p_value, grid, sizes, error, *rule, heat, logits, outputs)

    def _named(self, detection: Detection) -> Classification:
        assert detection.logits is not None
        novelty = np.where(detection.is_anomaly, 1 - detection.p_value, np.nan)
        return Classification(detection.items, self.record.classes, detection.logits, detection.error, novelty)

    def _gallery(self, source: Source, detection: Detection) -> dict[str, list[np.ndarray]]:
        """Rows of pictures by their titles, from a model that can draw."""
        sampler, scored = self._method.sampler, np.count_nonzero(detection.error == "")
        if sampler is None or not scored:
            return {}
        rows = self._reconstructions(source, np.argsort(detection.score)[:scored], "inputs, by rising score")
        names = self.record.classes[:_GALLERY_CLASSES] if sampler.by_class else [""]
        samples = self.sample(GALLERY_COLUMNS * len(self.record.classes))
        for index, name in enumerate(names):
            rows[f"samples of {name}" if name else "samples"] = list(samples[index :: len(self.record.classes)])
        return rows
