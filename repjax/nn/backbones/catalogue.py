"""Backbones by name, and their weights from huggingface.co or a file."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from repjax.errors import RepjaxError, unknown
from repjax.files import PathLike
from repjax.nn.backbones.base import Backbone
from repjax.nn.backbones.dinov2 import DINOv2
from repjax.nn.backbones.resnet import ResNet
from repjax.nn.backbones.vgg import VGG

_Bottleneck = functools.partial(ResNet, bottleneck_width=64)
# Each network, and the repository that its weights come from by default.
_CATALOGUE: dict[str, tuple[Callable[..., Backbone], str]] = {
    "vgg16": (VGG, "timm/vgg16.tv_in1k"),
    "vgg19": (functools.partial(VGG, depths=(2, 2, 4, 4, 4)), "timm/vgg19.tv_in1k"),
    "resnet18": (ResNet, "timm/resnet18.a1_in1k"),
    "resnet50": (functools.partial(_Bottleneck, depths=(3, 4, 6, 3)), "timm/resnet50.a1_in1k"),
    "resnet152": (functools.partial(_Bottleneck, depths=(3, 8, 36, 3)), "timm/resnet152.tv_in1k"),
    "wide_resnet50": (
        functools.partial(ResNet, depths=(3, 4, 6, 3), bottleneck_width=128),
        "timm/wide_resnet50_2.tv_in1k",
    ),
    "dinov2_small": (DINOv2, "facebook/dinov2-small"),
    "dinov2_base": (functools.partial(DINOv2, width=768), "facebook/dinov2-base"),
}
NAMES = tuple(_CATALOGUE)


def create(name: str, layers: Sequence[str] = ()) -> Backbone:
    """The network up to the last of `layers`. By default, that is its usual dense layer."""
    if name not in _CATALOGUE:
        raise unknown("backbone", name, NAMES)
    backbone = _CATALOGUE[name][0](layers=tuple(layers))
    for layer in layers:
        if layer not in backbone.layer_names():
            raise unknown(f"{name} layer", layer, backbone.layer_names())
    return backbone if layers else backbone.clone(layers=(backbone.dense_layer(),))


def load_weights(name: str, layers: Sequence[str] = (), source: PathLike | None = None) -> dict[str, Any]:
    """The parameters of `create(name, layers)`. `source` is a .safetensors file, or a huggingface.co repository."""
    backbone, origin = create(name, layers), str(source or _CATALOGUE[name][1])
    # The whole network is checked: the first layers of ResNet-152 would pass for those of ResNet-50.
    shapes = create(name, backbone.layer_names()[-1:]).parameter_shapes()
    try:
        with safetensors.safe_open(_local_file(origin), "np") as file:
            _check_depth(file.keys(), shapes)

            def read(module: str, parameter: str) -> np.ndarray:
                value = backbone.from_checkpoint(lambda key: file.get_tensor(key).astype("f"), module, parameter)
                if value.shape != shapes[module][parameter].shape:
                    raise ValueError(f"{module} has another shape")
                return np.ascontiguousarray(value)

            needed = backbone.parameter_shapes()
            return {module: {parameter: read(module, parameter) for parameter in needed[module]} for module in needed}
    except RepjaxError:
        raise
    except (safetensors.SafetensorError, ValueError) as error:
        raise RepjaxError(
            f"{origin} does not hold the weights of {name} ({error}); pass a file like {_CATALOGUE[name][1]}'s"
        ) from error


def _check_depth(keys: Sequence[str], shapes: dict[str, Any]) -> None:
    def convolutions(modules: Any) -> set[str]:
        return {module for module in modules if "conv" in module or module.startswith("features")}

    if odd := convolutions(key.rpartition(".")[0] for key in keys) ^ convolutions(shapes):
        raise ValueError(f"only one of them has {min(odd)}")


def _local_file(origin: str) -> Path:
    path = Path(origin).expanduser()
    if path.is_file():
        return path
    if path.suffix == ".safetensors" or path.exists() or path.is_absolute():
        raise RepjaxError(f"{origin} is not a file; pass a .safetensors file, or a repository on huggingface.co")
    import huggingface_hub  # Slow to import, and a fitted model does not need it.

    try:
        return Path(huggingface_hub.hf_hub_download(origin, "model.safetensors"))
    except Exception as error:  # The client and its HTTP library have no common error.
        raise RepjaxError(
            f"cannot download the weights {origin} from huggingface.co ({type(error).__name__}); "
            "pass a copy of its model.safetensors as --config.backbone.weights, or choose another backbone"
        ) from error
