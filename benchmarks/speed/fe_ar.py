"""FE-AR's adversarial step in repjax and in PyTorch, side by side on the same device.

python -m benchmarks.speed.fe_ar [--generator=vgg] [--image_size=32] [--batch_size=64]
"""

import functools

import torch
from absl import app, flags

from benchmarks.speed import timing
from benchmarks.speed.torch_fe_ar import FeAr
from repjax import presets
from repjax.methods import fe_ar

GENERATOR = flags.DEFINE_enum("generator", "small", ["small", "vgg"], "The paper's network.")
IMAGE_SIZE = flags.DEFINE_integer("image_size", 32, "Pixels a side.")
BATCH_SIZE = flags.DEFINE_integer("batch_size", 64, "Images per step.")
ROUNDS = flags.DEFINE_integer("rounds", 20, "Turns per contender.")
CLASSES, CALLS_PER_TURN = 10, 4


def main(_: list[str]) -> None:
    device, size, count = timing.torch_device(), IMAGE_SIZE.value, BATCH_SIZE.value
    overrides = {"generator": GENERATOR.value, "image_size": size, "batch_size": count}
    config = presets.resolve("fe_ar_cifar10", overrides)
    assert isinstance(config, fe_ar.Config)
    images, labels = torch.rand(count, 3, size, size), torch.randint(CLASSES, (count,))

    def step(peer: FeAr) -> float:
        return peer.step(images.to(device), labels.to(device)).item()

    contenders = {"repjax": timing.our_step("fe_ar_cifar10", overrides)} | {
        name: functools.partial(step, FeAr(config, CLASSES, tuned=tuned, device=device))
        for name, tuned in {"PyTorch, Algorithm 1": False, "PyTorch, tuned": True}.items()
    }
    print(timing.table("step", contenders, ROUNDS.value, CALLS_PER_TURN))


if __name__ == "__main__":
    app.run(main)
