"""Flax linen layers."""

from repjax.nn.conv import DownConv, UpConv
from repjax.nn.norm import batch_norm

__all__ = ["DownConv", "UpConv", "batch_norm"]
