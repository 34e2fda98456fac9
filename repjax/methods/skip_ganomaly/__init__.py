"""Skip-GANomaly (Akçay, Atapour-Abarghouei and Breckon, 2019)."""

from repjax.methods.skip_ganomaly.config import Config
from repjax.methods.skip_ganomaly.method import build

__all__ = ["Config", "build"]
