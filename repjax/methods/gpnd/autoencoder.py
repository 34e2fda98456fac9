"""The networks of one model, and the label embeddings e_x and e_z around them."""

import math

import jax
import jax.numpy as jnp

from repjax.methods.gpnd import networks, spaces
from repjax.methods.gpnd.config import Config
from repjax.nn.named import Networks
from repjax.training.protocol import DEVICE_AXIS, DataShape, Variables

_LATENT_CRITIC_WIDTHS = (128, 128)
# The largest singular value comes out right to 0.1%, however close the second is.
_SQUARINGS = 12


def spectrally_normalised(table: jax.Array) -> jax.Array:
    """Power iteration by squaring, which needs no state between steps and no solver."""
    gram = table @ table.T
    projector = jax.lax.stop_gradient(gram)
    for _ in range(_SQUARINGS):
        projector = projector @ projector
        projector /= jnp.trace(projector)
    return table * jax.lax.rsqrt(jnp.sum(projector * gram))


class Autoencoder:
    def __init__(self, config: Config, data: DataShape) -> None:
        self.config, self.space = config, spaces.of(config, data.image)
        self.hypotheses = data.classes if config.fusion.enabled else 1
        modules = self.space.modules(DEVICE_AXIS) | {"latent_critic": networks.Dense(_LATENT_CRITIC_WIDTHS, (1,))}
        if not config.loss.image_adversarial:
            del modules["image_critic"]
        self.networks = Networks(modules)

    def init(self, key: jax.Array) -> Variables:
        fusion, (network_key, image_key, latent_key) = self.config.fusion, jax.random.split(key, 3)
        x, z = jnp.zeros((1, *self.space.shape)), jnp.zeros((1, self.config.latents))
        inputs = {"encoder": x, "decoder": z, "image_critic": x, "latent_critic": z}
        variables = self.networks.init(network_key, inputs)
        if not fusion.enabled:
            return variables | {"centres": z}
        variables["params"]["image_embedding"] = jax.random.uniform(image_key, (self.hypotheses, x.size), minval=-1)
        # e_z is not trained: its spectral norm would stay the same if all its rows fell together.
        table = jax.random.uniform(latent_key, (self.hypotheses, z.size), minval=-1)
        return variables | {"centres": fusion.latent_scale * spectrally_normalised(table)}

    @property
    def residual_dimensions(self) -> int:
        return math.prod(self.space.shape) - self.config.latents

    def hypothesis(self, labels: jax.Array) -> jax.Array:
        return labels if self.config.fusion.enabled else jnp.zeros_like(labels)

    def fused(self, params: Variables, x: jax.Array, hypothesis: jax.Array) -> jax.Array:
        """x + e_x(y), for one y or for one per example."""
        if not self.config.fusion.enabled:
            return x
        table = self.config.fusion.image_scale * spectrally_normalised(params["image_embedding"])
        return x + table.reshape(-1, *self.space.shape)[hypothesis]

    def encode(self, variables: Variables, x: jax.Array, hypothesis: jax.Array) -> jax.Array:
        return self.networks.infer("encoder", variables, self.fused(variables["params"], x, hypothesis))

    def decode(self, variables: Variables, z: jax.Array) -> jax.Array:
        return self.space.squash(self.networks.infer("decoder", variables, z))

    def prior(self, variables: Variables, keys: jax.Array, hypothesis: jax.Array) -> jax.Array:
        """A draw from N(e_z(y), I) for each key."""
        noise = jax.vmap(lambda key: jax.random.normal(key, (self.config.latents,)))(keys)
        return noise + jnp.asarray(variables["centres"])[hypothesis]
