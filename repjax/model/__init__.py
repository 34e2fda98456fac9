"""A fitted model: one class per task, on a base with what they share."""

from repjax.model.base import Model, build_method
from repjax.model.detector import Detector
from repjax.model.storage import create, load, save

__all__ = ["Detector", "Model", "build_method", "create", "load", "save"]
