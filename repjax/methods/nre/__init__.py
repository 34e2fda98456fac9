"""Neighbourhood-relational encoding (Sabokrou, Khalooei and Adeli, 2019)."""

from repjax.methods.nre.config import Config
from repjax.methods.nre.method import build

__all__ = ["Config", "build"]
