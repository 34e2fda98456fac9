"""GPND's settings. The defaults are the paper's."""

from typing import Literal, Self

import pydantic
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from repjax import config


class Adam(config.Adam):
    learning_rate: PositiveFloat = 2e-3


class LossWeights(config.Section):
    reconstruction: PositiveFloat = 2.0
    latent_adversarial: NonNegativeFloat = 1.0
    image_adversarial: NonNegativeFloat = 1.0  # 0: no Dx, and none of its two updates


class Fusion(config.Section):
    """The scales are the tables' largest singular values."""

    enabled: bool = True
    image_scale: PositiveFloat = 1.0
    latent_scale: PositiveFloat = 6.0


class Edges(config.Section):
    cells: int = Field(default=8, ge=2, le=16)  # a side
    directions: int = Field(default=8, ge=4, le=16)
    colour_weight: NonNegativeFloat = 1.0
    shrinkage: PositiveFloat = 0.3  # added to each variance before whitening, in mean variances


class Config(config.Epochs):
    method: Literal["gpnd"] = "gpnd"
    task: Literal["detect"] = "detect"
    calibration: config.Calibration = config.Calibration()
    batch_size: PositiveInt = 128
    epochs: PositiveInt = 80
    space: Literal["pixels", "edges"] = "pixels"
    edges: Edges = Edges()
    width: int = Field(default=128, ge=2)
    latents: PositiveInt = 16
    input_noise: NonNegativeFloat = 0.0  # σ, on the encoder's input in training
    optimizer: Adam = Adam()
    loss: LossWeights = LossWeights()
    fusion: Fusion = Fusion()
    classifier: Literal["hypothesis", "svm"] = "svm"

    @property
    def hold_back(self) -> config.Calibration:
        return self.calibration

    @property
    def heat_has_own_scale(self) -> bool:
        return True

    @pydantic.model_validator(mode="after")
    def _leaves_a_residual(self) -> Self:
        size = self.image_size**2 if self.space == "pixels" else self.edges.cells**2 * self.edges.directions
        if self.latents >= size:
            raise ValueError(f"latents must be fewer than the {size} numbers that stand for an image")
        return self
