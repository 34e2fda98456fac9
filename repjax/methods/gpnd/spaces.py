"""What stands for an image, and the networks and the reconstruction loss that suit it."""

import dataclasses
import functools

import flax.linen as nn
import jax
import numpy as np

from repjax import losses
from repjax.methods.gpnd import networks
from repjax.methods.gpnd.config import Config
from repjax.nn.edges import edge_histograms
from repjax.training.protocol import Sweep, Variables

_GREY_LEVEL = 1 / 255


@dataclasses.dataclass(frozen=True)
class Pixels:
    config: Config
    shape: tuple[int, ...]

    loss = staticmethod(losses.bernoulli_nll)
    squash = staticmethod(nn.sigmoid)

    def modules(self, axis_name: str | None) -> dict[str, nn.Module]:
        width = self.config.width
        return {
            "encoder": networks.Down((width, 2 * width, 4 * width), self.config.latents, axis_name),
            "decoder": networks.Up((2 * width, 2 * width, width), self.shape, axis_name),
            "image_critic": networks.Down((width // 2, 2 * width, 4 * width), 1, axis_name),
        }

    def prepare(self, variables: Variables, sweep: Sweep) -> Variables:
        return variables

    def points(self, variables: Variables, images: jax.Array) -> jax.Array:
        return images


@dataclasses.dataclass(frozen=True)
class Edges:
    """Edge histograms, partly whitened. The whitening is symmetric, so a cell's error still belongs to its place."""

    config: Config
    shape: tuple[int, ...]

    loss = staticmethod(losses.squared_error)

    @staticmethod
    def squash(outputs: jax.Array) -> jax.Array:
        return outputs

    def modules(self, axis_name: str | None) -> dict[str, nn.Module]:
        hidden = functools.partial(networks.Dense, (self.config.width,))
        return {"encoder": hidden((self.config.latents,)), "decoder": hidden(self.shape), "image_critic": hidden((1,))}

    def prepare(self, variables: Variables, sweep: Sweep) -> Variables:
        count, total, products = 0, np.zeros(1), np.zeros(1)
        for outputs in sweep.stream(lambda _, batch: {"rows": self._describe(batch.inputs)}, {}):
            rows = outputs["rows"].astype(float)
            count, total, products = count + len(rows), total + rows.sum(axis=0), products + rows.T @ rows
        mean = total / count
        covariance = products / count - np.outer(mean, mean)
        balance = self._balance(covariance.diagonal())
        variances, axes = np.linalg.eigh(covariance * np.outer(balance, balance))
        # The floor keeps a set of identical images finite.
        variances = np.maximum(variances, 1e-4)
        gains = (variances + self.config.edges.shrinkage * variances.mean()) ** -0.5
        gains /= np.sqrt(np.mean(variances * gains**2))
        matrix = balance[:, None] * (axes * gains @ axes.T)
        return variables | {"whitening": {"mean": np.float32(mean), "matrix": np.float32(matrix)}}

    def _balance(self, variances: np.ndarray) -> np.ndarray:
        """Gains that bring the edges, the brightness and each colour to one scale, so a steady colour counts."""
        edges, by_channel = self.config.edges, variances.reshape(-1, self.shape[2]).mean(axis=0)
        by_channel[: edges.directions] = by_channel[: edges.directions].mean()
        gains = np.maximum(by_channel, _GREY_LEVEL**2) ** -0.5
        gains[edges.directions :] *= edges.colour_weight
        return np.tile(gains, edges.cells**2)

    def points(self, variables: Variables, images: jax.Array) -> jax.Array:
        whitening = variables["whitening"]
        return ((self._describe(images) - whitening["mean"]) @ whitening["matrix"]).reshape(-1, *self.shape)

    def _describe(self, images: jax.Array) -> jax.Array:
        edges = self.config.edges
        return edge_histograms(images, edges.cells, edges.directions).reshape(len(images), -1)


def of(config: Config, image: tuple[int, int, int]) -> Pixels | Edges:
    if config.space == "pixels":
        return Pixels(config, image)
    return Edges(config, (config.edges.cells, config.edges.cells, config.edges.directions + image[2]))
