"""DINOv2 (Oquab and others, 2024), for the checkpoints of Hugging Face's transformers."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from repjax.nn.backbones.base import Activations, Backbone

PATCH = 14
_TRAINED_GRID = 37
_HEAD_WIDTH = 64


class DINOv2(Backbone):
    width: int = 384
    depth: int = 12

    signed: ClassVar[bool] = True
    global_layer: ClassVar[str] = "class_token"

    def activations(self, x: jax.Array) -> Activations:
        batch, rows, columns = len(x), x.shape[1] // PATCH, x.shape[2] // PATCH
        name = "embeddings.patch_embeddings.projection"
        x = nn.Conv(self.width, (PATCH, PATCH), PATCH, "VALID", name=name)(x)
        x = _Embeddings(name="embeddings")(x)

        def grid(tokens: jax.Array) -> jax.Array:
            return tokens[:, 1:].reshape(batch, rows, columns, self.width)

        for block in range(self.depth):
            x = self._block(x, f"encoder.layer.{block}")
            yield f"block{block + 1}", grid(x)
        x = _layer_norm("layernorm")(x)
        yield "norm", grid(x)
        yield "class_token", x[:, :1, None]

    def _block(self, x: jax.Array, name: str) -> jax.Array:
        y = _layer_norm(f"{name}.norm1")(x)
        query, key, value = (
            nn.Dense(self.width, name=f"{name}.attention.attention.{role}")(y).reshape(*x.shape[:2], -1, _HEAD_WIDTH)
            for role in ("query", "key", "value")
        )
        y = _attend(query, key, value).reshape(x.shape)
        x += _Scale(name=f"{name}.layer_scale1")(nn.Dense(self.width, name=f"{name}.attention.output.dense")(y))
        y = nn.Dense(4 * self.width, name=f"{name}.mlp.fc1")(_layer_norm(f"{name}.norm2")(x))
        y = nn.Dense(self.width, name=f"{name}.mlp.fc2")(_gelu(y))
        return x + _Scale(name=f"{name}.layer_scale2")(y)

    @nn.nowrap
    def layer_names(self) -> list[str]:
        return [*(f"block{block + 1}" for block in range(self.depth)), "norm", "class_token"]

    @nn.nowrap
    def dense_layer(self) -> str:
        # The last blocks repeat what the class token says; an earlier one adds to it.
        return "block9"

    @nn.nowrap
    def size_problem(self, image_size: int) -> str | None:
        return f"a multiple of {PATCH}" if image_size % PATCH else None


class _Embeddings(nn.Module):
    """Puts the class token before the patches, and adds positions."""

    @nn.compact
    def __call__(self, patches: jax.Array) -> jax.Array:
        batch, rows, columns, width = patches.shape
        token = self.param("cls_token", nn.initializers.normal(), (1, 1, width))
        positions = self.param("position_embeddings", nn.initializers.normal(), (1, 1 + _TRAINED_GRID**2, width))
        grid = positions[0, 1:].reshape(_TRAINED_GRID, _TRAINED_GRID, width)
        patches += jnp.einsum("ri,ijw,cj->rcw", _bicubic(rows), grid, _bicubic(columns))
        token = jnp.broadcast_to(token + positions[:, :1], (batch, 1, width))
        return jnp.concatenate([token, patches.reshape(batch, -1, width)], axis=1)


class _Scale(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return x * self.param("lambda1", nn.initializers.ones, x.shape[-1:])


def _layer_norm(name: str) -> nn.LayerNorm:
    return nn.LayerNorm(epsilon=1e-6, name=name)


def _gelu(x: jax.Array) -> jax.Array:
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


def _attend(query: jax.Array, key: jax.Array, value: jax.Array) -> jax.Array:
    """All are `[B, tokens, heads, width]`."""
    query, key, value = (each.swapaxes(1, 2) for each in (query, key, value))
    logits = (query * _HEAD_WIDTH**-0.5) @ key.swapaxes(2, 3)
    weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(axis=-1, keepdims=True)))
    return (weights @ value / weights.sum(axis=-1, keepdims=True)).swapaxes(1, 2)


def _bicubic(size: int) -> np.ndarray:
    """The matrix that resizes the trained grid as PyTorch does: a = −0.75, where `jax.image` has −0.5."""
    centres = (np.arange(size) + 0.5) * _TRAINED_GRID / size - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    d, a = np.abs(centres[:, None] - taps), -0.75
    weights = np.where(d <= 1, ((a + 2) * d - a - 3) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4))
    return np.einsum("st,sti->si", weights, np.eye(_TRAINED_GRID)[taps.clip(0, _TRAINED_GRID - 1)]).astype(np.float32)
