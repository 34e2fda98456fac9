"""GPND's training step and its scorer in repjax and in PyTorch, side by side on the same device.

python -m benchmarks.speed.gpnd [--image_size=32] [--batch_size=128]
"""

import functools

import numpy as np
import torch
from absl import app, flags

import repjax
from benchmarks.speed import timing
from benchmarks.speed.torch_gpnd import Gpnd

IMAGE_SIZE = flags.DEFINE_integer("image_size", 32, "A multiple of 8.")
BATCH_SIZE = flags.DEFINE_integer("batch_size", 128, "Images per step, and per call of the scorer.")
ROUNDS = flags.DEFINE_integer("rounds", 5, "Turns per contender.")
CALLS_PER_TURN = 2


def main(_: list[str]) -> None:
    device, size = timing.torch_device(), IMAGE_SIZE.value
    overrides = {"image_size": size, "batch_size": BATCH_SIZE.value, "channels": 1}
    images = np.random.default_rng(0).random((BATCH_SIZE.value, size, size, 1), np.float32)
    batch = torch.tensor(images).reshape(-1, 1, size, size)
    peers = {
        "PyTorch, the authors' way": Gpnd(size, 128, tuned=False, device=device),
        "PyTorch, tuned": Gpnd(size, 128, tuned=True, device=device),
    }

    def step(peer: Gpnd) -> float:
        # Like ours, each step takes its batch from the host.
        return peer.step(batch.to(device)).item()

    steps = {name: functools.partial(step, peer) for name, peer in peers.items()}
    print(
        timing.table(
            "step", {"repjax": timing.our_step("gpnd_mnist", overrides)} | steps, ROUNDS.value, CALLS_PER_TURN
        ),
        end="\n\n",
    )

    model = repjax.fit(images, "gpnd_mnist", overrides=overrides, max_steps=1)
    fitted = {name: np.asarray(values[0]) for name, values in model.variables["densities"].items()}

    def score(peer: Gpnd) -> np.ndarray:
        return peer.score(batch.to(device), fitted)

    scorers = {name: functools.partial(score, peer) for name, peer in peers.items()}
    print(timing.table("scoring", {"repjax": lambda: model.score(images)} | scorers, ROUNDS.value, CALLS_PER_TURN))


if __name__ == "__main__":
    app.run(main)
