"""The patch denoiser's settings."""

import math
from collections.abc import Callable
from typing import Literal, Self

import pydantic
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from repjax import config
from repjax.nn import backbones
from repjax.nn.backbones.dinov2 import PATCH


class Backbone(config.Section):
    name: Literal["dinov2_small", "dinov2_base"] = "dinov2_small"
    weights: str | None = None  # a .safetensors file or a huggingface.co repository; None: the usual repository
    first_block: int = Field(default=4, ge=1, le=12)
    last_block: int = Field(default=9, ge=1, le=12)
    batch_size: PositiveInt = 2  # images or tiles in one pass


class Denoiser(config.Section):
    width: PositiveInt = 512
    dropout: float = Field(default=0.25, ge=0, lt=1)
    steps: PositiveInt = 1000
    learning_rate: PositiveFloat = 3e-3  # Adam's, at the start of a cosine decay
    patches: PositiveInt = 32  # of each image, in one step


class Score(config.Section):
    context_weight: NonNegativeFloat = 0.5  # of the errors around a patch, beside its own
    worst_patches: PositiveInt = 4


class Config(config.Config):
    method: Literal["patch_denoiser"] = "patch_denoiser"
    task: Literal["detect"] = "detect"
    image_size: int = Field(default=252, ge=2 * PATCH)  # the side of a square with the working size's area
    channels: config.Channels = 3
    batch_size: PositiveInt = 16
    max_shrink: float = Field(default=3.0, ge=1)
    folds: int = Field(default=4, ge=2)
    backbone: Backbone = Backbone()
    denoiser: Denoiser = Denoiser()
    score: Score = Score()

    @property
    def prediction_batch_size(self) -> int:
        return self.backbone.batch_size

    @property
    def network(self) -> backbones.Backbone:
        blocks = range(self.backbone.first_block, self.backbone.last_block + 1)
        return backbones.create(self.backbone.name, [f"block{block}" for block in blocks])

    def working_size(self, typical_size: Callable[[], tuple[int, int]]) -> tuple[int, int]:
        """The training images' usual shape, in whole patches."""
        height, width = typical_size()
        scale = max(self.image_size / math.sqrt(height * width), 1 / self.max_shrink)
        rows, columns = (max(round(side * scale / PATCH), 2) for side in (height, width))
        return rows * PATCH, columns * PATCH

    @pydantic.model_validator(mode="after")
    def _blocks_are_in_order(self) -> Self:
        if self.backbone.first_block > self.backbone.last_block:
            raise ValueError("backbone.first_block must not come after backbone.last_block")
        return self
