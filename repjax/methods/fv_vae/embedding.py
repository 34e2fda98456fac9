"""The vector of an image or a video: each stream's encoding, and its global activations if asked for."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from repjax.methods.fv_vae import descriptors, encoders
from repjax.methods.fv_vae.config import Config
from repjax.methods.fv_vae.training import backbone_of
from repjax.nn.descriptors import unit_length
from repjax.training.protocol import Arrays, Batch, Sweep, Variables


@dataclasses.dataclass(frozen=True)
class Embedder:
    config: Config
    encoder: encoders.Encoder
    training_examples: int

    def fit(self, variables: Variables, sweep: Sweep) -> Variables:
        def sweep_stream(stream: str, function: Callable[..., jax.Array]) -> Iterator[np.ndarray]:
            def rows(variables: Variables, batch: Batch) -> Arrays:
                return {
                    "rows": function(_fitted(variables, stream), self._described(variables, batch.inputs, stream)[0])
                }

            return (outputs["rows"] for outputs in sweep.stream(rows, variables))

        count, seed = self.training_examples, int(variables["seed"])
        fitted = {
            stream: self.encoder.fit(encoders.TrainingSet(count, seed, functools.partial(sweep_stream, stream)))
            for stream in self.config.streams
        }
        return variables | {"encoder": fitted}

    def __call__(self, variables: Variables, inputs: Any) -> jax.Array:
        """Of unit length. Joining the parts averages their kernels in the SVM, so streams count equally."""
        parts, share = [], self.config.global_weight
        for stream in self.config.streams:
            encoded, *overall = self._described(variables, inputs, stream)
            vector = self.encoder(_fitted(variables, stream), encoded)
            if overall:
                parts += [share**0.5 * unit_length(overall[0].mean(axis=(1, 2))), (1 - share) ** 0.5 * vector]
            else:
                parts.append(vector)
        return jnp.concatenate(parts, axis=1) / len(self.config.streams) ** 0.5

    def _described(self, variables: Variables, inputs: Any, stream: str) -> list[jax.Array]:
        """What the encoder takes, and then any global activations to join it with."""
        config, position = self.config, self.config.streams.index(stream)
        if config.backbone.frozen:
            return [inputs[kind][:, position].astype(jnp.float32) for kind in config.layers]
        frames = descriptors.as_frames(config, inputs)[:, position]
        described = descriptors.of_pictures(config, variables["params"][backbone_of(stream)], frames)
        return [described[kind] for kind in config.layers]


def _fitted(variables: Variables, stream: str) -> encoders.Fitted:
    return {"vae": variables["params"].get(stream), **variables.get("encoder", {}).get(stream, {})}
