"""The backbones beside timm's and transformers', on the CPU, with random weights.

python -m benchmarks.speed.backbones [--names=resnet18,vgg16] [--image_size=224] [--batch_size=4]
"""

from typing import Any

import jax
import numpy as np
import timm
import torch
import transformers
from absl import app, flags

from benchmarks import tables
from benchmarks.speed.timing import Contender, take_turns
from repjax.nn import backbones

NAMES = flags.DEFINE_list("names", list(backbones.NAMES), "The backbones.")
IMAGE_SIZE = flags.DEFINE_integer("image_size", 224, "A multiple of 14.")
BATCH_SIZE = flags.DEFINE_integer("batch_size", 4, "Images per pass.")


def ours(name: str, images: np.ndarray) -> Contender:
    network = backbones.create(name, ["norm"] if name.startswith("dinov2") else ())
    random, apply = np.random.default_rng(0), jax.jit(network.apply)
    weights = jax.tree.map(lambda like: 0.02 * random.standard_normal(like.shape, "f"), network.parameter_shapes())
    variables = jax.device_put({"params": weights})
    return lambda: jax.block_until_ready(apply(variables, images))


def pytorch(name: str, images: np.ndarray, layout: torch.memory_format) -> Contender:
    model: Any
    if name.startswith("dinov2"):
        width = backbones.create(name).channels()
        config = transformers.Dinov2Config(hidden_size=width, num_attention_heads=width // 64, image_size=518)
        model = transformers.Dinov2Model(config)
    else:
        model = timm.create_model(name.replace("wide_resnet50", "wide_resnet50_2"), features_only=True, out_indices=[4])
    model.eval().to(memory_format=layout)
    x = torch.tensor(images).permute(0, 3, 1, 2).contiguous(memory_format=layout)
    return torch.inference_mode()(lambda: model(x))


def main(_: list[str]) -> None:
    jax.config.update("jax_platforms", "cpu")
    images, rows = np.random.default_rng(0).random((BATCH_SIZE.value, *[IMAGE_SIZE.value] * 2, 3), "f"), []
    for name in NAMES.value:
        contenders = {
            "repjax": ours(name, images),
            "PyTorch": pytorch(name, images, torch.contiguous_format),
            "PyTorch, channels last": pytorch(name, images, torch.channels_last),
        }
        mine, *theirs = (1000 * np.median(each) / len(images) for each in take_turns(contenders, 4, 3).values())
        rows.append([name, f"{mine:.0f} ms", *(f"{each:.0f} ms ({each / mine:.2f}×)" for each in theirs)])
    print(tables.markdown(["per image", *contenders], rows))


if __name__ == "__main__":
    app.run(main)
