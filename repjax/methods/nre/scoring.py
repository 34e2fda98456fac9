"""What a fitted model gives: codes and reconstructions of images, or the worst patch of a frame."""

import jax
import numpy as np

from repjax import losses
from repjax.methods.nre.autoencoder import Autoencoder
from repjax.training.protocol import Arrays, Sweep, Variables

# A frame this much worse than those around it is a fault of the recording, and would swamp what is usual.
_GLITCH_FACTOR, _GLITCH_WINDOW = 5, 11


def embed(model: Autoencoder, variables: Variables, images: jax.Array) -> Arrays:
    return {"embedding": model.encode(variables["params"]["encoder"], images)}


def purify(model: Autoencoder, variables: Variables, images: jax.Array) -> Arrays:
    return {"image": model.squash(model.outputs(variables["params"], images))}


def detect(model: Autoencoder, variables: Variables, frames: jax.Array) -> Arrays:
    errors = _errors(model, variables, frames) / variables.get("usual_error", 1)
    return {"score": errors.max(axis=(1, 2)), "heatmap": model.grid.spread(errors)}


def survey_places(model: Autoencoder, floor: float, variables: Variables, sweep: Sweep) -> Variables:
    """The usual error of whatever passes each place: distant things are small and slow, and their errors with them.

    Weighting each error by itself leaves out the frames in which nothing passes.
    """
    import scipy.ndimage  # Slow to import, and a fitted model does not need it.

    errors = sweep(lambda variables, batch: {"errors": _errors(model, variables, batch.inputs)}, variables)["errors"]
    worst = errors.max(axis=(1, 2))
    errors[worst > _GLITCH_FACTOR * scipy.ndimage.median_filter(worst, _GLITCH_WINDOW)] = 0
    sums = errors.sum(axis=0, dtype=float) + 1e-12, np.square(errors).sum(axis=0, dtype=float)
    total, squares = (scipy.ndimage.gaussian_filter(each, sigma=1, mode="nearest") for each in sums)
    return variables | {"usual_error": np.float32(squares / total + floor * squares.sum() / total.sum() + 1e-12)}


def _errors(model: Autoencoder, variables: Variables, frames: jax.Array) -> jax.Array:
    def of_frame(frame: jax.Array) -> jax.Array:
        x = model.patches(frame[None])
        return losses.squared_error(x, model.squash(model.outputs(variables["params"], x)))

    return jax.lax.map(of_frame, frames).reshape(len(frames), len(model.grid.tops), len(model.grid.lefts))
