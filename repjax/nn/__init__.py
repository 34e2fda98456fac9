"""Flax linen layers."""

from repjax.nn.conv import Conv, DownConv, UpConv
from repjax.nn.norm import batch_norm

__all__ = ["Conv", "DownConv", "UpConv", "batch_norm"]
