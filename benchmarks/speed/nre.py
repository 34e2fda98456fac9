"""NRE's relational step, its search of the bank included, in repjax and in PyTorch on the same device.

python -m benchmarks.speed.nre [--bank=60000] [--image_size=28] [--batch_size=128]
"""

import numpy as np
import torch
from absl import app, flags

import repjax
from benchmarks.speed import timing
from benchmarks.speed.torch_nre import Nre
from repjax import presets
from repjax.methods import nre
from repjax.training import parallel

BANK = flags.DEFINE_integer("bank", 60_000, "Training images.")
IMAGE_SIZE = flags.DEFINE_integer("image_size", 28, "Pixels a side.")
BATCH_SIZE = flags.DEFINE_integer("batch_size", 128, "Images per step.")


def main(_: list[str]) -> None:
    device, size = timing.torch_device(), IMAGE_SIZE.value
    config = presets.resolve("nre_mnist", {"image_size": size, "batch_size": BATCH_SIZE.value, "channels": 1})
    assert isinstance(config, nre.Config)
    step, state, batch = repjax.example_step(config)
    codes = np.random.default_rng(0).random((BANK.value, state.variables["bank"]["codes"].shape[1]), np.float32)
    codes /= np.linalg.norm(codes, axis=1, keepdims=True)
    peer = Nre(config, torch.tensor(codes, device=device))
    state = state.with_variables(bank=state.variables["bank"] | {"codes": parallel.replicate(codes)})
    images, own = torch.tensor(batch.inputs[0]).permute(0, 3, 1, 2), torch.tensor(batch.indices[0])
    contenders = {
        "repjax": timing.stepping(step, state, batch),
        "PyTorch, tuned": lambda: peer.step(images.to(device), own.to(device)).item(),
    }
    print(timing.table("step", contenders, rounds=10, calls=5))


if __name__ == "__main__":
    app.run(main)
