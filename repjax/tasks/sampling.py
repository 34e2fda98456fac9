"""Images drawn from a model's prior."""

import jax
import numpy as np

from repjax.training.prediction import Predictor
from repjax.training.protocol import Arrays, Sampler, Variables


def draw(sampler: Sampler, variables: Variables, labels: np.ndarray, seed: int, batch_size: int) -> np.ndarray:
    """One for each label. A sample depends on the seed, its position and its label alone."""

    def images(variables: Variables, batch: Arrays) -> Arrays:
        keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(seed), batch["position"])
        return {"image": sampler.draw(variables, keys, batch["label"])}

    predictor = Predictor(images, variables, batch_size)
    batches = np.split(np.arange(len(labels)), range(predictor.batch_size, len(labels), predictor.batch_size))
    return predictor({"position": positions, "label": labels[positions]} for positions in batches)["image"]
