"""The default: good images in, defects found. A denoiser of DINOv2's patches.

    repjax fit --data=good/ --out=run

The time and the results are in docs/detect.md.
"""

from repjax.methods.patch_denoiser import Config


def get_config() -> Config:
    return Config()
