"""FV-VAE (Qiu, Yao and Mei, "Deep Quantization", 2017)."""

from repjax.methods.fv_vae.config import Config
from repjax.methods.fv_vae.descriptors import frozen
from repjax.methods.fv_vae.method import build

__all__ = ["Config", "build", "frozen"]
