"""FE-AR (Zhang and He, 2021): a classifier whose features must keep its dropout from mattering."""

from repjax.methods.fe_ar.config import Config
from repjax.methods.fe_ar.method import build

__all__ = ["Config", "build"]
