"""Skip-GANomaly's settings. The defaults are the paper's."""

from typing import Literal, Self

import pydantic
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from repjax import config


class LossWeights(config.Section):
    adversarial: NonNegativeFloat = 1.0
    context: NonNegativeFloat = 50.0
    latent: NonNegativeFloat = 1.0


class Corruption(config.Section):
    """What is done to the generator's input, so that its skips cannot just copy it."""

    noise: NonNegativeFloat = 0.0  # σ, on images in [−1, 1]; in training only
    mask_grid: NonNegativeInt = 0  # half the cells of a grid with this many a side are hidden


class Score(config.Section):
    reconstruction_weight: config.Fraction = 0.9  # λ
    error: Literal["l1", "l2"] = "l1"  # the paper's, or that of the authors' code


class Config(config.Epochs):
    method: Literal["skip_ganomaly"] = "skip_ganomaly"
    task: Literal["detect"] = "detect"
    calibration: config.Calibration = config.Calibration()
    width: PositiveInt = 64
    features: PositiveInt = 100
    epochs: PositiveInt = 25
    optimizer: config.Adam = config.Adam()
    loss: LossWeights = LossWeights()
    corruption: Corruption = Corruption()
    score: Score = Score()

    @property
    def hold_back(self) -> config.Calibration:
        return self.calibration

    @pydantic.model_validator(mode="after")
    def _grid_fits(self) -> Self:
        if self.corruption.mask_grid == 1 or self.corruption.mask_grid > self.image_size:
            raise ValueError("corruption.mask_grid must be 0, or between 2 and image_size")
        return self
