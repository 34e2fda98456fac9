"""Flax linen layers."""

from repjax.nn.conv import Conv, DownConv, UpConv
from repjax.nn.norm import BatchNorm

__all__ = ["BatchNorm", "Conv", "DownConv", "UpConv"]
