"""Several modules that keep their variables side by side, as `variables[collection][name]`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax

_Tree = dict[str, Any]


class Networks(NamedTuple):
    """Each module is called as `module(x, train=...)`."""

    modules: Mapping[str, nn.Module]

    def init(self, key: jax.Array, inputs: Mapping[str, jax.Array]) -> _Tree:
        variables: _Tree = {"params": {}, "batch_stats": {}}
        for (name, module), own_key in zip(self.modules.items(), jax.random.split(key, len(self.modules)), strict=True):
            for collection, values in module.init(own_key, inputs[name], train=False).items():
                variables[collection][name] = values
        return variables

    def infer(self, name: str, variables: _Tree, x: jax.Array) -> Any:
        own = {"params": variables["params"][name], "batch_stats": variables["batch_stats"].get(name, {})}
        return self.modules[name].apply(own, x, train=False)

    def train(self, name: str, params: _Tree, statistics: _Tree, x: jax.Array) -> tuple[Any, _Tree]:
        """The output, and all running statistics with this network's brought up to date."""
        own = {"params": params[name], "batch_stats": statistics.get(name, {})}
        output, changed = self.modules[name].apply(own, x, train=True, mutable="batch_stats")
        return output, statistics | {name: changed["batch_stats"]} if name in statistics else statistics
