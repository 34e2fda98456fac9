"""Jitted, pure losses that return one value per example.

Inputs of lower precision are widened, so every loss is computed and returned in float32 or better.
"""

from repjax.losses.adversarial import discriminator_loss, generator_loss
from repjax.losses.categorical import cross_entropy, fe_ar_loss, js_divergence, kl_divergence, total_variation
from repjax.losses.fisher import fisher_vector
from repjax.losses.gaussian import gaussian_kl, gaussian_nll
from repjax.losses.neighbourhood import cosine_similarity, nre_loss
from repjax.losses.reconstruction import bernoulli_nll, context_loss, latent_loss, squared_error

__all__ = [
    "bernoulli_nll",
    "context_loss",
    "cosine_similarity",
    "cross_entropy",
    "discriminator_loss",
    "fe_ar_loss",
    "fisher_vector",
    "gaussian_kl",
    "gaussian_nll",
    "generator_loss",
    "js_divergence",
    "kl_divergence",
    "latent_loss",
    "nre_loss",
    "squared_error",
    "total_variation",
]
