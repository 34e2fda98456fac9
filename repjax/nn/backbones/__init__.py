"""Pretrained networks as linen modules, and their weights."""

from repjax.nn.backbones.base import Backbone
from repjax.nn.backbones.catalogue import NAMES, create, load_weights

__all__ = ["NAMES", "Backbone", "create", "load_weights"]
