"""Label-fused GPND (Liu, Li, Liu and Yang), on GPND (Pidhorskyi, Almohsen and Doretto, 2018)."""

from repjax.methods.gpnd.config import Config
from repjax.methods.gpnd.method import build

__all__ = ["Config", "build"]
