"""The feature generators G, `[B, H, W, C]` in [0, 1] -> `[B, D]`, and the classifier C."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp

from repjax.nn import BatchNorm, Conv
from repjax.nn.backbones import Backbone
from repjax.nn.pooling import max_pool_2x2


class Plain(nn.Module):
    """The paper's small network and its VGG: stages of convolutions, each ending in a pool."""

    depths: Sequence[int]
    widths: Sequence[int]
    axis_name: str | None = None

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        x = 2 * x - 1
        for stage, (depth, width) in enumerate(zip(self.depths, self.widths, strict=True)):
            for layer in range(depth):
                x = Conv(width, use_bias=False, name=f"conv_{stage}_{layer}")(x)
                x = nn.relu(
                    BatchNorm(train, self.axis_name, pooled=layer == depth - 1, name=f"norm_{stage}_{layer}")(x)
                )
        return jax.lax.collapse(x, 1)


class Residual(nn.Module):
    """Each stage pools after its first convolution, so that most of its work is on the smaller map."""

    depths: Sequence[int]
    widths: Sequence[int]
    axis_name: str | None = None

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        def layer(x: jax.Array, width: int, name: str, pooled: bool = False) -> jax.Array:
            x = Conv(width, use_bias=False, name=f"conv_{name}")(x)
            return nn.relu(BatchNorm(train, self.axis_name, name=f"norm_{name}")(max_pool_2x2(x) if pooled else x))

        x = 2 * x - 1
        for stage, (depth, width) in enumerate(zip(self.depths, self.widths, strict=True)):
            x = change = layer(x, width, f"{stage}_0", pooled=True)
            for position in range(1, depth):
                change = layer(change, width, f"{stage}_{position}")
            x += change
        return x.mean(axis=(1, 2))


class Pretrained(nn.Module):
    backbone: Backbone
    averaged: bool

    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        (maps,) = self.backbone(x).values()
        return maps.mean(axis=(1, 2)) if self.averaged else jax.lax.collapse(maps, 1)


class Classifier(nn.Module):
    """`[B, D]` features -> `[B, K]` logits, or `[passes, B, K]` under masks of `[passes, layers, B, width]`.

    With `mirror_outputs`, mirrored images have outputs of their own, since b in a mirror is no b.
    """

    layers: int
    width: int
    classes: int
    mirror_outputs: bool

    @nn.compact
    def __call__(self, x: jax.Array, mirrored: jax.Array, masks: jax.Array | None = None) -> jax.Array:
        for layer in range(self.layers):
            x = nn.relu(nn.Dense(self.width, name=f"hidden_{layer}")(x))
            x = x if masks is None else x * masks[:, layer]
        logits = nn.Dense(self.classes, kernel_init=nn.initializers.normal(0.01), name="out")(x)
        if self.mirror_outputs:
            change = nn.Dense(self.classes, kernel_init=nn.initializers.zeros, name="mirror")(x)
            logits += jnp.where(mirrored[:, None], change, 0)
        return logits
