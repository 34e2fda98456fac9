"""A model that tells classes apart."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from repjax import export, report
from repjax.data import classes
from repjax.data.items import Source
from repjax.model.base import Model
from repjax.tasks import classify
from repjax.tasks.classify import Classification, Evaluation


class Classifier(Model):
    def classify(
        self, data: Any, false_alarm_rate: float | None = None, *, threshold: float | None = None
    ) -> Classification:
        classes.refuse_detector_options(false_alarm_rate=false_alarm_rate, threshold=threshold)
        return self._classify(self._runner.open("classify", data))

    def _classify(self, source: Source) -> Classification:
        outputs, error = self._runner.collect("classify", source)
        return Classification(source.items, self.record.classes, outputs["logits"], error)

    def _evaluate(self, source: Source, folder: Path | None, **detector_options: Any) -> Evaluation:
        classes.refuse_detector_options(**detector_options)
        truth = classify.ground_truth(source, self.record.classes)
        evaluation = classify.evaluate(self._classify(source), truth)
        if folder:
            report.write_classification(folder, source.name, evaluation)
        return evaluation

    def _exported(self, **detector_options: Any) -> Callable[..., Any]:
        classes.refuse_detector_options(**detector_options)
        return functools.partial(export.classification, self.record.classes)
