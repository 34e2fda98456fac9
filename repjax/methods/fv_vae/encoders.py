"""Ways to turn the descriptors of an image or a video into one vector: FV-VAE and its rivals."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from repjax.errors import RepjaxError
from repjax.methods.fv_vae.config import Config
from repjax.methods.fv_vae.networks import VAE
from repjax.nn.descriptors import unit_length

# What an encoder has fitted, beside "vae", the parameters of the stream's VAE if it has one.
Fitted = dict[str, Any]

_CLUSTERED_DESCRIPTORS = 40_000
# ε, as a share of the mean of F.
_FISHER_FLOOR = 1e-3


class TrainingSet(NamedTuple):
    size: int
    seed: int
    # Runs `function(fitted, descriptors)` on batch after batch.
    sweep: Callable[[Callable[[Fitted, jax.Array], jax.Array]], Iterator[np.ndarray]]

    def sample(self, least: int) -> np.ndarray:
        """Descriptors, equally many of each example."""
        random, share, chosen = np.random.default_rng(self.seed), math.ceil(_CLUSTERED_DESCRIPTORS / self.size), []
        for batch in self.sweep(lambda _, x: _all_frames(x)):
            chosen += [random.choice(x, min(share, len(x)), replace=False) for x in batch]
        if len(sample := np.concatenate(chosen)) < least:
            raise RepjaxError(f"{len(sample)} descriptors cannot make {least} clusters; ask for fewer, or add data")
        return sample


class Encoder:
    """Descriptors are `[B, frames, N, C]`. A video's vector is the mean of its frames', before it is normalised."""

    def fit(self, training: TrainingSet) -> Fitted:
        return {}

    def pool(self, fitted: Fitted, x: jax.Array) -> jax.Array:
        """`[B, ...]`, up to a constant factor."""
        raise NotImplementedError

    def __call__(self, fitted: Fitted, x: jax.Array) -> jax.Array:
        """`[B, D]`: signed square roots, scaled to unit length."""
        pooled = self.pool(fitted, x).reshape(len(x), -1)
        return unit_length(jnp.sign(pooled) * jnp.sqrt(jnp.abs(pooled)))


@dataclasses.dataclass(frozen=True)
class FisherVAE(Encoder):
    vae: VAE

    def fit(self, training: TrainingSet) -> Fitted:
        def squares(fitted: Fitted, x: jax.Array) -> jax.Array:
            by_frame = self._gradients(fitted, x.reshape(-1, *x.shape[2:])).reshape(*x.shape[:2], -1)
            return jnp.square(by_frame).mean(axis=1)

        information = sum(rows.sum(axis=0, dtype=float) for rows in training.sweep(squares)) / training.size
        return {"normaliser": np.float32(-((information + _FISHER_FLOOR * np.mean(information) + 1e-30) ** -0.5))}

    def pool(self, fitted: Fitted, x: jax.Array) -> jax.Array:
        return self._gradients(fitted, _all_frames(x)) * fitted["normaliser"]

    def _gradients(self, fitted: Fitted, x: jax.Array) -> jax.Array:
        return jnp.asarray(self.vae.apply({"params": fitted["vae"]}, x, method=VAE.gradients))


class Average(Encoder):
    def pool(self, fitted: Fitted, x: jax.Array) -> jax.Array:
        return x.mean(axis=(1, 2))


class Concatenation(Encoder):
    def pool(self, fitted: Fitted, x: jax.Array) -> jax.Array:
        return x.mean(axis=1)


class Bilinear(Encoder):
    def pool(self, fitted: Fitted, x: jax.Array) -> jax.Array:
        return jnp.einsum("btni,btnj->bij", x, x)


@dataclasses.dataclass(frozen=True)
class FisherGMM(Encoder):
    """The gradients by means and by deviations (Perronnin, Sánchez and Mensink, 2010)."""

    components: int

    def fit(self, training: TrainingSet) -> Fitted:
        from sklearn.mixture import GaussianMixture

        sample = training.sample(least=max(self.components, 2)).astype(float)
        # Diagonal Gaussians suit the principal axes, where a ReLU's exact zeros are gone too.
        axes = np.linalg.eigh(np.cov(sample.T)).eigenvectors
        mixture = GaussianMixture(self.components, covariance_type="diag", tol=0.01, random_state=training.seed)
        mixture.fit(sample @ axes)
        fitted = {"axes": axes, "weights": mixture.weights_, "means": mixture.means_, "variances": mixture.covariances_}
        return jax.tree.map(np.float32, fitted)

    def pool(self, fitted: Fitted, x: jax.Array) -> jax.Array:
        weights, means, variances = fitted["weights"], fitted["means"], fitted["variances"]
        x = _all_frames(x) @ fitted["axes"]
        offsets = jnp.log(weights) - 0.5 * jnp.sum(jnp.log(variances) + means**2 / variances, axis=1)
        shares = jax.nn.softmax(x @ (means / variances).T - 0.5 * x**2 @ (1 / variances).T + offsets).swapaxes(1, 2)
        mass, first, second = shares.sum(axis=2, keepdims=True), shares @ x, shares @ x**2
        by_mean = (first - mass * means) / jnp.sqrt(variances)
        by_deviation = ((second - 2 * means * first + mass * means**2) / variances - mass) / math.sqrt(2)
        return jnp.stack([by_mean, by_deviation], axis=1) / (x.shape[1] * jnp.sqrt(weights)[:, None])


@dataclasses.dataclass(frozen=True)
class VLAD(Encoder):
    """Each centre's sum of residuals has unit length (Arandjelović and Zisserman, 2013)."""

    centres: int

    def fit(self, training: TrainingSet) -> Fitted:
        from sklearn.cluster import KMeans

        clustering = KMeans(self.centres, random_state=training.seed).fit(training.sample(least=self.centres))
        return {"centres": clustering.cluster_centers_}

    def pool(self, fitted: Fitted, x: jax.Array) -> jax.Array:
        x, centres = _all_frames(x), fitted["centres"]
        nearest = jnp.argmax(x @ centres.T - 0.5 * jnp.sum(centres**2, axis=1), axis=2)
        members = jax.nn.one_hot(nearest, self.centres, axis=1)
        return unit_length(members @ x - members.sum(axis=2, keepdims=True) * centres)


def create(config: Config, vae: VAE) -> Encoder:
    return {
        "fv_vae": FisherVAE(vae.clone(rounded=config.vae.encoding_precision == "bfloat16")),
        "global": Average(),
        "average": Average(),
        "concatenation": Concatenation(),
        "gmm": FisherGMM(config.gmm_components),
        "vlad": VLAD(config.vlad_centres),
        "bilinear": Bilinear(),
    }[config.encoder]


def _all_frames(x: jax.Array) -> jax.Array:
    return x.reshape(len(x), -1, x.shape[3])
