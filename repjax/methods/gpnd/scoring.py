"""The sweeps that fit each class's densities and the SVM, and what a fitted model gives. None of that takes a label."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from repjax import svm
from repjax.methods.gpnd import densities
from repjax.methods.gpnd.autoencoder import Autoencoder
from repjax.training.protocol import Arrays, Batch, Sweep, Variables

# A class with fewer images takes the densities of all classes together, moved to its centre.
_FEWEST_FOR_OWN_FIT = 20
# Codes are short, so more would cost time and change little.
_MOST_FOR_SVM = 3000


def fit_densities(model: Autoencoder, variables: Variables, sweep: Sweep) -> Variables:
    def survey(variables: Variables, batch: Batch) -> Arrays:
        x, hypothesis = model.space.points(variables, batch.inputs), model.hypothesis(batch.labels)
        z = model.encode(variables, x, hypothesis)
        distance = densities.distance(x, model.decode(variables, z))
        return {"offset": z - variables["centres"][hypothesis], "distance": distance, "hypothesis": hypothesis}

    found = sweep(survey, variables)

    def fit(hypothesis: int) -> dict[str, np.ndarray]:
        own = found["hypothesis"] == hypothesis
        used = own | (own.sum() < _FEWEST_FOR_OWN_FIT)
        z = found["offset"][used] + np.asarray(variables["centres"])[hypothesis]
        return densities.fit(z, found["distance"][used], model.residual_dimensions) | {
            "share": np.asarray(own.mean(), np.float32)
        }

    return variables | {"densities": jax.tree.map(lambda *each: np.stack(each), *map(fit, range(model.hypotheses)))}


def fit_svm(model: Autoencoder, variables: Variables, sweep: Sweep) -> Variables:
    found = sweep(lambda variables, batch: embed(model, variables, batch.inputs) | {"label": batch.labels}, variables)
    labels = found["label"]
    each = max(_MOST_FOR_SVM // (labels.max() + 1), 1)
    chosen = np.concatenate([np.flatnonzero(labels == label)[:each] for label in np.unique(labels)])
    return variables | {"svm": svm.fit(found["embedding"][chosen], labels[chosen], c=1.0)}


def detect(model: Autoencoder, variables: Variables, images: jax.Array) -> Arrays:
    """Besides the score, the heat map and the classes' logits: each term of log π_y p(x | y), `[B, hypotheses]`."""
    x = model.space.points(variables, images)

    def suppose(hypothesis: jax.Array) -> tuple[Arrays, jax.Array, jax.Array]:
        fitted = jax.tree.map(lambda each: jnp.asarray(each)[hypothesis], variables["densities"])
        terms, z, reconstruction = densities.log_terms(
            lambda x: model.encode(variables, x, hypothesis), functools.partial(model.decode, variables), fitted, x
        )
        return terms | {"prior": jnp.full(len(x), jnp.log(fitted["share"]))}, z, jnp.square(x - reconstruction).mean(3)

    terms, z, errors = jax.lax.map(suppose, jnp.arange(model.hypotheses))
    joint = jax.tree.reduce(jnp.add, terms)
    return {
        "score": -jax.nn.logsumexp(joint, axis=0),
        "heatmap": errors[joint.argmax(axis=0), jnp.arange(len(x))],
        "logits": svm.logits(variables["svm"], _side_by_side(z)) if "svm" in variables else joint.T,
        **{name: term.T for name, term in terms.items()},
    }


def embed(model: Autoencoder, variables: Variables, images: jax.Array) -> Arrays:
    encode = functools.partial(model.encode, variables, model.space.points(variables, images))
    return {"embedding": _side_by_side(jax.lax.map(encode, jnp.arange(model.hypotheses)))}


def reconstruct(model: Autoencoder, variables: Variables, images: jax.Array) -> Arrays:
    """Under the hypothesis that comes closest."""

    def suppose(hypothesis: jax.Array) -> jax.Array:
        return model.decode(variables, model.encode(variables, images, hypothesis))

    each = jax.lax.map(suppose, jnp.arange(model.hypotheses))
    closest = jax.vmap(densities.distance, (None, 0))(images, each).argmin(axis=0)
    return {"image": each[closest, jnp.arange(len(images))]}


def sample(model: Autoencoder, variables: Variables, keys: jax.Array, labels: jax.Array) -> jax.Array:
    return model.decode(variables, model.prior(variables, keys, model.hypothesis(labels)))


def _side_by_side(z: jax.Array) -> jax.Array:
    return jax.lax.collapse(z.swapaxes(0, 1), 1)
