"""FE-AR's settings. The defaults are the paper's for its small network; it gives no lengths."""

import math
from typing import Literal, Self

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from repjax import config
from repjax.nn import backbones

# For each generator that is trained from scratch: the convolutions of each stage, and each stage's share of the width.
STAGES = {
    "small": ((1, 1, 1), (1, 2, 4)),
    "vgg": ((2, 2, 3, 3, 3), (2, 4, 8, 16, 16)),
    "residual": ((2, 3, 3), (2, 4, 8)),
}
_VGG_SIZE, _VGG_HIDDEN = 224, 4096


class Backbone(config.Section):
    name: str = "vgg16"
    weights: str | None = None  # a .safetensors file or a huggingface.co repository; None: the usual repository


class Classifier(config.Section):
    layers: PositiveInt = 2  # hidden ones, each followed by dropout
    width: PositiveInt | None = None  # None: the paper's for this generator
    dropout: float = Field(default=0.5, ge=0, lt=1)


class Augmentation(config.Section):
    crop: int | None = Field(default=None, ge=8)  # None: the whole image
    shift: NonNegativeInt = 4
    flip: Literal["none", "same_outputs", "own_outputs"] = "same_outputs"


class Schedule(config.Section):
    """The rate follows a line, after rising from 0."""

    epochs: NonNegativeFloat
    learning_rate: PositiveFloat
    final_rate: NonNegativeFloat | None = None  # None: no change
    warmup: float = Field(default=0.0, ge=0, lt=1)  # a share of the steps


class Loss(config.Section):
    objective: Literal["fe_ar", "adr", "r_drop", "plain"] = "fe_ar"
    distance: Literal["js", "kl", "tv"] = "js"
    weight: NonNegativeFloat = 1.0
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)


class Config(config.Config):
    method: Literal["fe_ar"] = "fe_ar"
    task: Literal["classify"] = "classify"
    generator: Literal["small", "vgg", "residual", "backbone"] = "small"
    width: PositiveInt = 32
    backbone: Backbone = Backbone()
    classifier: Classifier = Classifier()
    augmentation: Augmentation = Augmentation()
    optimizer: Literal["adam", "sgd", "muon"] = "adam"
    weight_decay: NonNegativeFloat = 0.0
    head: Schedule = Schedule(epochs=0, learning_rate=1e-3)
    pretraining: Schedule = Schedule(epochs=50, learning_rate=1e-3)
    adversarial: Schedule = Schedule(epochs=50, learning_rate=1e-4)
    min_steps: NonNegativeInt = 0  # of all phases together
    loss: Loss = Loss()

    @property
    def crop(self) -> int:
        return self.augmentation.crop or self.image_size

    @property
    def has_pretrained_classifier(self) -> bool:
        """As in the paper, the hidden layers on a pretrained VGG are its own fc6 and fc7, where they fit."""
        fits = (self.crop, self.classifier.layers, self.classifier.width) == (_VGG_SIZE, 2, None)
        return self.generator == "backbone" and self.backbone.name.startswith("vgg") and fits

    @property
    def hidden_width(self) -> int:
        usual = _VGG_HIDDEN if self.has_pretrained_classifier else 128 if self.generator == "small" else 512
        return self.classifier.width or usual

    @property
    def network(self) -> backbones.Backbone:
        whole = backbones.create(self.backbone.name)
        return whole.clone(layers=("pool5" if self.backbone.name.startswith("vgg") else whole.global_layer,))

    def steps(self, schedule: Schedule, examples: int) -> int:
        """On a small data set, all phases stretch alike."""
        epochs = self.head.epochs + self.pretraining.epochs + self.adversarial.epochs
        return math.ceil(schedule.epochs * max(examples / self.batch_size, self.min_steps / epochs))

    @pydantic.model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if not self.head.epochs + self.pretraining.epochs + self.adversarial.epochs:
            raise ValueError("the epochs of head, pretraining and adversarial must not all be 0")
        if self.crop > self.image_size or self.augmentation.shift >= self.image_size:
            raise ValueError("augmentation.crop and augmentation.shift must fit within image_size")
        if self.generator == "backbone":
            problem = self.network.size_problem(self.crop)
        else:
            if self.backbone != Backbone():
                raise ValueError("a backbone is only used if generator is backbone")
            least = 2 ** len(STAGES[self.generator][0])
            problem = f"at least {least}" if self.crop < least else None
        if problem:
            raise ValueError(f"for this generator, augmentation.crop, or else image_size, must be {problem}")
        return self
