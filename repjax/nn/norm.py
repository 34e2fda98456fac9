"""Batch normalisation as all five papers use it."""

import flax.linen as nn


def batch_norm(*, train: bool, axis_name: str | None, name: str | None = None) -> nn.BatchNorm:
    """With `axis_name`, training statistics cover the whole batch across devices."""
    return nn.BatchNorm(use_running_average=not train, momentum=0.9, epsilon=1e-5, axis_name=axis_name, name=name)
