"""The optimiser of one network in one phase."""

from typing import Any

import jax
import optax

from repjax.methods.fe_ar.config import Config, Schedule

_MOMENTUM = 0.9


def create(config: Config, schedule: Schedule, steps: int) -> optax.GradientTransformation:
    warmup = int(schedule.warmup * steps)
    peak, final = schedule.learning_rate, schedule.final_rate
    lines = [
        optax.linear_schedule(0, peak, max(warmup, 1)),
        optax.linear_schedule(peak, peak if final is None else final, steps - warmup),
    ]
    direction = {"adam": optax.scale_by_adam, "sgd": lambda: optax.trace(_MOMENTUM), "muon": _muon}[config.optimizer]()
    return optax.chain(
        direction,
        optax.add_decayed_weights(config.weight_decay, lambda params: jax.tree.map(lambda x: x.ndim > 1, params)),
        optax.scale_by_learning_rate(optax.join_schedules(lines, [warmup])),
    )


def _muon() -> optax.GradientTransformation:
    """Muon (Jordan and others, 2024) for convolutions, with steps of the size of Adam's, and Adam for the rest."""

    def each(function: Any) -> Any:
        return lambda tree: jax.tree.map(function, tree)

    as_matrix = optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)
    orthogonal = optax.contrib.scale_by_muon(
        ns_steps=3, beta=_MOMENTUM, weight_dimension_numbers=each(lambda _: as_matrix)
    )
    resized = optax.stateless_with_tree_map(lambda update, _: 0.2 * update * jax.lax.rsqrt((update**2).mean() + 1e-20))
    kinds = {"muon": optax.chain(orthogonal, resized), "adam": optax.scale_by_adam()}
    return optax.partition(kinds, each(lambda x: "muon" if x.ndim == 4 else "adam"))
