import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import optax
from PIL import Image

from repjax.training import parallel
from repjax.training.protocol import Batch, Optimizer
from repjax.training.state import initial_state

ROOT = Path(__file__).parent.parent
TINY = {
    "method": "skip_ganomaly",
    "image_size": 16,
    "width": 4,
    "batch_size": 8,
    "epochs": 30,
    "optimizer": {"learning_rate": 5e-3},
    "corruption": {"noise": 0.05, "mask_grid": 4},
}


def blobs(count, seed, spotted=False):
    """Smooth grey 16×16 images. The spot covers rows 4 to 7 and columns 8 to 11."""
    random = np.random.default_rng(seed)
    squared_radius = ((np.mgrid[:16, :16] - 7.5) ** 2).sum(axis=0)
    images = 150 * np.exp(-squared_radius / random.uniform(30, 60, (count, 1, 1))) + random.uniform(
        0, 9, (count, 16, 16)
    )
    if spotted:
        images[:, 4:8, 8:12] = 255
    return images.astype(np.uint8)


def write_images(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{index:03}.png")
    return folder


def python(*arguments, cwd=ROOT, **environment):
    """The standard output of a fresh interpreter, which must succeed."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def python_blocks(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL))


def step_once(phase, variables, images):
    """One real pmapped step, whose optimisers only keep their gradients: (gradients, variables, metrics)."""
    keep = optax.GradientTransformation(
        optax.tree.zeros_like, lambda gradients, *_: (optax.tree.zeros_like(gradients), gradients)
    )
    optimizers = {name: Optimizer(keep, optimizer.networks) for name, optimizer in phase.optimizers.items()}
    phase = dataclasses.replace(phase, optimizers=optimizers)
    indices = np.arange(len(images), dtype=np.int32)
    batch = parallel.shard(Batch(images, 0 * indices, indices))
    state, metrics = parallel.compile_step(phase)(initial_state(phase, variables, (0, 0)), batch)
    gradients = {name: values for kept in state.optimizer_states.values() for name, values in kept.items()}
    return jax.device_get((gradients, state.variables, metrics))


def assert_close(actual, expected, tolerance):
    """Each leaf, relative to its own norm."""
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for (path, got), wanted in zip(jax.tree.leaves_with_path(actual), jax.tree.leaves(expected), strict=True):
        assert np.shape(got) == np.shape(wanted), path
        got, wanted = np.asarray(got, float), np.asarray(wanted, float)
        assert np.linalg.norm(got - wanted) <= tolerance * np.linalg.norm(wanted), path
