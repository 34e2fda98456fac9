"""FV-VAE's settings. The defaults are the paper's for images."""

from typing import Literal, Self

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from repjax import config
from repjax.nn import backbones

_ENCODED_TOGETHER = 16


class Backbone(config.Section):
    name: str = "vgg19"
    weights: str | None = None  # a .safetensors file or a huggingface.co repository; None: the usual repository
    layer: str | None = None  # None: the backbone's usual one
    frozen: bool = True
    learning_rate: PositiveFloat = 1e-3  # AdaDelta's, if not frozen
    batch_size: PositiveInt = 4  # pictures in one pass


class Video(config.Section):
    frames: NonNegativeInt = 0  # 0: the model reads images
    streams: Literal["rgb", "flow", "rgb+flow"] = "rgb"
    split: PositiveInt = 1  # which of UCF101's


class Vae(config.Section):
    latents: PositiveInt = 255
    dropout: float = Field(default=0.5, ge=0, lt=1)
    class_weight: NonNegativeFloat = 100.0  # λ₃
    steps: PositiveInt = 5000
    learning_rate: PositiveFloat = 1.0  # AdaDelta's
    descriptors: PositiveInt | None = None  # of each picture, in one step; None: all
    encoding_precision: Literal["bfloat16", "float32"] = "bfloat16"


class Config(config.Config):
    method: Literal["fv_vae"] = "fv_vae"
    task: Literal["classify"] = "classify"
    image_size: int = Field(default=448, ge=8)
    channels: config.Channels = 3
    batch_size: PositiveInt = 128
    boxes: bool = False
    backbone: Backbone = Backbone()
    video: Video = Video()
    pyramid: bool = False
    encoder: Literal["fv_vae", "global", "average", "concatenation", "gmm", "vlad", "bilinear"] = "fv_vae"
    vae: Vae = Vae()
    gmm_components: PositiveInt = 128
    vlad_centres: PositiveInt = 256
    global_weight: float = Field(default=0.0, ge=0, lt=1)  # the global activations' share of the squared length
    svm_c: PositiveFloat = 100.0

    @property
    def streams(self) -> tuple[str, ...]:
        return tuple(self.video.streams.split("+"))

    @property
    def input_spec(self) -> config.InputSpec:
        video = self.video
        return config.InputSpec(self.image_size, self.channels, video.frames, self.streams, self.boxes, video.split)

    @property
    def prediction_batch_size(self) -> int:
        return self.examples_for(_ENCODED_TOGETHER if self.backbone.frozen else self.backbone.batch_size)

    def examples_for(self, pictures: int) -> int:
        return max(pictures // (self.video.frames or 1), 1)

    @property
    def layers(self) -> dict[str, str]:
        """The backbone's layers that are needed, by what they give: "dense" descriptors or "global" activations."""
        usual = backbones.create(self.backbone.name)
        dense = {} if self.encoder == "global" else {"dense": self.backbone.layer or usual.dense_layer()}
        return dense | ({"global": usual.global_layer} if self.global_weight or not dense else {})

    @property
    def network(self) -> backbones.Backbone:
        return backbones.create(self.backbone.name, list(self.layers.values()))

    @pydantic.model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if problem := self.network.size_problem(self.image_size):
            raise ValueError(f"for {self.backbone.name}, image_size must be {problem}")
        if "flow" in self.streams and not (self.video.frames and self.image_size >= config.SMALLEST_FLOW):
            raise ValueError(
                f"a flow stream takes video.frames above 0 and an image_size of {config.SMALLEST_FLOW} or more"
            )
        if self.boxes and self.video.frames:
            raise ValueError("boxes are for images, so video.frames must be 0")
        if not self.backbone.frozen and self.encoder != "fv_vae":
            raise ValueError("only the encoder fv_vae can train its backbone, so backbone.frozen must be true")
        return self
