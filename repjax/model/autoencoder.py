"""Models that have learnt without labels. Both kinds embed and purify; they differ in what `evaluate` measures."""

import abc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from repjax import export, report
from repjax.data import classes, images
from repjax.data.items import Source
from repjax.errors import RepjaxError, listing
from repjax.model.base import Model
from repjax.tasks import codes, purify


class Autoencoder(Model):
    def _evaluate(self, source: Source, folder: Path | None, **detector_options: Any) -> codes.Measured:
        classes.refuse_detector_options(**detector_options)
        evaluation = self._measure(source)
        if folder:
            readable = np.flatnonzero(evaluation.result.error == "")
            report.write_autoencoder(folder, source.name, evaluation, self._reconstructions(source, readable, "inputs"))
        return evaluation

    def _exported(self, **detector_options: Any) -> Callable[..., Any]:
        classes.refuse_detector_options(**detector_options)
        return export.reconstruction

    @abc.abstractmethod
    def _measure(self, source: Source) -> codes.Measured: ...


class Embedder(Autoencoder):
    def _measure(self, source: Source) -> codes.Measured:
        """The SVMs learn from the train part. Without one, a fifth of each class is held out."""
        result, new, truth = self._labelled_codes(source)
        if source.has_parts:
            _, known, labels = self._labelled_codes(self._runner.open("embed", source.name, part="train"))
        else:
            held = codes.held_out(truth)
            known, labels, new, truth = new[~held], truth[~held], new[held], truth[held]
        if len(set(labels)) < 2 or not len(new):
            raise RepjaxError(
                f"evaluating codes takes two or more classes with a few images each; {source.name} has too few"
            )
        if strange := set(truth) - set(labels):
            raise RepjaxError(f"the train part has no images of {listing(strange, most=5)}; add some, or remove them")
        return codes.Measured(result, codes.accuracies(known, labels, new, truth))

    def _labelled_codes(self, source: Source) -> tuple[codes.Result, np.ndarray, np.ndarray]:
        """Then the codes and the classes of what could be read."""
        source.require_labels("evaluating")
        outputs, error = self._runner.collect("embed", source)
        embedding, labels = outputs["embedding"], np.array([item.label for item in source.items])
        return codes.Result(source.items, error, embedding), embedding[error == ""], labels[error == ""]


class Purifier(Autoencoder):
    def _measure(self, source: Source) -> codes.Measured:
        differences, errors = [], []
        for item, (picture, error) in zip(source.items, purify.restored(self._runner, source), strict=True):
            errors.append(error)
            if not error:
                difference = picture - images.to_unit_range(images.with_channels(item.read(), picture.shape[2]))
                differences.append((np.abs(difference).mean(), np.square(difference).mean()))
        if not differences:
            raise RepjaxError(f"nothing could be read, starting with {source.items[0].path} ({errors[0]})")
        absolute, squared = np.mean(differences, axis=0).tolist()
        result = codes.Result(source.items, np.array(errors))
        return codes.Measured(result, {"mean_absolute_error": absolute, "mean_squared_error": squared})
