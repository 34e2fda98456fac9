"""Skip-GANomaly's training step in repjax and in PyTorch, side by side on the same device.

python -m benchmarks.speed.skip_ganomaly [--image_size=32] [--batch_size=64]
"""

import torch
from absl import app, flags

from benchmarks.speed import timing
from benchmarks.speed.torch_skip_ganomaly import Trainer

IMAGE_SIZE = flags.DEFINE_integer("image_size", 32, "A power of two.")
BATCH_SIZE = flags.DEFINE_integer("batch_size", 64, "Images per step.")
ROUNDS = flags.DEFINE_integer("rounds", 12, "Turns per contender.")
STEPS_PER_TURN = 5


def pytorch(device: str, *, tuned: bool) -> timing.Contender:
    trainer = Trainer(IMAGE_SIZE.value, channels=3, tuned=tuned, device=device)
    batch = 2 * torch.rand(BATCH_SIZE.value, 3, IMAGE_SIZE.value, IMAGE_SIZE.value) - 1
    # Like ours, each step takes its batch from the host.
    return lambda: trainer.step(batch.to(device)).item()


def main(_: list[str]) -> None:
    device = timing.torch_device()
    overrides = {"image_size": IMAGE_SIZE.value, "batch_size": BATCH_SIZE.value}
    contenders = {
        "repjax": timing.our_step("skip_ganomaly_cifar10", overrides),
        "PyTorch, the authors' order": pytorch(device, tuned=False),
        "PyTorch, tuned": pytorch(device, tuned=True),
    }
    print(timing.table("step", contenders, ROUNDS.value, STEPS_PER_TURN))


if __name__ == "__main__":
    app.run(main)
