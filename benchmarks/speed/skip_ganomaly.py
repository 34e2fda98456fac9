"""Skip-GANomaly's training step in repjax and in PyTorch, side by side on the same device.

python -m benchmarks.speed.skip_ganomaly [--image_size=32] [--batch_size=64]
"""

import jax
import numpy as np
import torch
from absl import app, flags

import repjax
from benchmarks import tables
from benchmarks.speed.timing import Contender, seconds, take_turns
from benchmarks.speed.torch_skip_ganomaly import Trainer

IMAGE_SIZE = flags.DEFINE_integer("image_size", 32, "A power of two.")
BATCH_SIZE = flags.DEFINE_integer("batch_size", 64, "Images per step.")
ROUNDS = flags.DEFINE_integer("rounds", 12, "Turns per contender.")
STEPS_PER_TURN = 5


def ours() -> Contender:
    overrides = {"image_size": IMAGE_SIZE.value, "batch_size": BATCH_SIZE.value}
    step, state, batch = repjax.example_step("skip_ganomaly_cifar10", overrides)

    def run() -> object:
        nonlocal state
        state, _ = step(state, batch)
        return jax.block_until_ready(state)

    return run


def pytorch(device: str, *, tuned: bool) -> Contender:
    trainer = Trainer(IMAGE_SIZE.value, channels=3, tuned=tuned, device=device)
    batch = 2 * torch.rand(BATCH_SIZE.value, 3, IMAGE_SIZE.value, IMAGE_SIZE.value) - 1
    # Like ours, each step takes its batch from the host.
    return lambda: trainer.step(batch.to(device)).item()


def main(_: list[str]) -> None:
    if jax.device_count() > 1:
        raise app.UsageError("the PyTorch steps use one device; make only one visible")
    device = "cuda" if jax.default_backend() == "gpu" else "cpu"
    torch.backends.cudnn.benchmark = True
    contenders = {
        "repjax": ours(),
        "PyTorch, the authors' order": pytorch(device, tuned=False),
        "PyTorch, tuned": pytorch(device, tuned=True),
    }
    first = {name: seconds(contender) for name, contender in contenders.items()}
    times = take_turns(contenders, ROUNDS.value, STEPS_PER_TURN)

    rows = [
        [
            name,
            f"{first[name]:.1f}",
            f"{1000 * min(each):.0f}",
            f"{1000 * np.median(each):.0f}",
            f"{np.median(each) / np.median(times['repjax']):.2f}×",
        ]
        for name, each in times.items()
    ]
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}, PyTorch {torch.__version__}, float32\n")
    print(tables.markdown(["step", "first step, s", "best, ms", "median, ms", "median against repjax"], rows))


if __name__ == "__main__":
    app.run(main)
