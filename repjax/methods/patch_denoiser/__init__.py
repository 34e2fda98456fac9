"""FV-VAE's denoising network on DINOv2's patches: what it cannot restore is a defect."""

from repjax.methods.patch_denoiser.config import Config
from repjax.methods.patch_denoiser.descriptors import frozen
from repjax.methods.patch_denoiser.method import build

__all__ = ["Config", "build", "frozen"]
