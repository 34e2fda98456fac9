"""One step of any phase. One pass of G, forward and back, serves both updates."""

import functools

import jax

from repjax import losses
from repjax.losses.categorical import DISTANCES
from repjax.methods.fe_ar import augmentation
from repjax.methods.fe_ar.config import Loss
from repjax.methods.fe_ar.model import Model
from repjax.training.protocol import Arrays, Batch, State, Update, Variables


def step(model: Model, loss: Loss, state: State, batch: Batch, keys: jax.Array, update: Update) -> tuple[State, Arrays]:
    view_keys, mask_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
    x, mirrored = jax.vmap(functools.partial(augmentation.random_view, model.config))(view_keys, batch.inputs)
    masks = model.masks(mask_keys)

    def generate(params: Variables) -> tuple[jax.Array, Variables]:
        return model.networks.train("generator", params, state.variables["batch_stats"], x)

    @functools.partial(jax.grad, argnums=(1, 2), has_aux=True)
    def gradients(player: str, classifier: Variables, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        logits = model.logits(classifier, features, mirrored, masks)
        return _objective(loss, player, logits, batch.labels).mean(), logits

    params = state.variables["params"]
    features, pull_back, statistics = jax.vjp(generate, {"generator": params["generator"]}, has_aux=True)
    (of_classifier, direction), logits = gradients("classifier", params["classifier"], features)
    state = update(state, "classifier", {"classifier": of_classifier})
    if loss.objective in ("fe_ar", "adr"):
        (_, direction), _ = gradients("generator", state.variables["params"]["classifier"], features)
    if "generator" in state.optimizer_states:
        state = update(state, "generator", *pull_back(direction))
    metrics = {
        "cross_entropy": losses.cross_entropy(logits[0], batch.labels).mean(),
        "discrepancy": DISTANCES[loss.distance](*logits).mean(),
        "accuracy": (logits[0].argmax(axis=1) == batch.labels).mean(),
    }
    return state.with_variables(batch_stats=statistics), metrics


def _objective(loss: Loss, player: str, logits: jax.Array, labels: jax.Array) -> jax.Array:
    first, second = logits
    regularised = functools.partial(losses.fe_ar_loss, distance=loss.distance, smoothing=loss.label_smoothing)
    match loss.objective, player:
        case "plain", _:
            return regularised(first, second, labels, 0.0)
        case "r_drop", _:
            return (
                regularised(first, second, labels, loss.weight) + regularised(second, first, labels, loss.weight)
            ) / 2
        case _, "classifier":
            return regularised(first, second, labels, -loss.weight)
        case "adr", _:
            return loss.weight * DISTANCES[loss.distance](first, second)
        case _:
            return regularised(first, second, labels, loss.weight)
