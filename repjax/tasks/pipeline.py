"""From what was read of each item to a model's outputs, in order, whether or not it could be read."""

import collections
import functools
import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from repjax.config import InputSpec
from repjax.data import images
from repjax.data.items import Item
from repjax.data.reading import Reading
from repjax.errors import RepjaxError
from repjax.training.prediction import Outputs, Predictor

_log = logging.getLogger(__name__)


class Row(NamedTuple):
    outputs: Outputs  # NaN where there is an error
    error: str


class Pipeline:
    def __init__(self, stages: Sequence[Predictor], spec: InputSpec) -> None:
        self._stages, self._spec = stages, spec

    def __call__(self, readings: Iterable[Reading]) -> Iterator[Row]:
        errors: collections.deque[str] = collections.deque()

        def readable() -> Iterator[np.ndarray]:
            for reading in readings:
                errors.append(reading if isinstance(reading, str) else "")
                if not isinstance(reading, str):
                    yield images.with_channels(reading, self._spec.shape[-1])

        for outputs in self._run(readable()):
            while error := errors.popleft():
                yield Row(self._blank, error)
            if not all(np.isfinite(values).all() for values in outputs.values()):
                raise RepjaxError("the model gives numbers that are not finite; fit it with a lower learning rate")
            yield Row(outputs, "")
        yield from (Row(self._blank, error) for error in errors)

    def _run(self, pixels: Iterator[np.ndarray]) -> Iterator[Outputs]:
        first, *others = self._stages
        return functools.reduce(lambda rows, stage: stage.each(rows), others, first.each(pixels))

    @functools.cached_property
    def _blank(self) -> Outputs:
        outputs = next(self._run(iter([np.zeros(self._spec.shape, np.uint16)])))
        return {name: np.full_like(values, np.nan) for name, values in outputs.items()}


def collect(rows: Iterable[Row], count: int) -> tuple[Outputs, np.ndarray]:
    """The outputs of `count` rows, stacked, and their errors."""
    stacked: Outputs = {}
    errors = []
    for index, (outputs, error) in enumerate(rows):
        stacked = stacked or {name: np.empty((count, *row.shape), row.dtype) for name, row in outputs.items()}
        for name, row in outputs.items():
            stacked[name][index] = row
        errors.append(error)
    return stacked, np.array(errors)


def with_warning(rows: Iterable[Row], items: Sequence[Item], noun: str) -> Iterator[Row]:
    failures = []
    for item, row in zip(items, rows, strict=True):
        failures += [f"{item.name} ({row.error})"] * bool(row.error)
        yield row
    if failures:
        _log.warning("%d of %d %ss have no result, starting with %s", len(failures), len(items), noun, failures[0])
