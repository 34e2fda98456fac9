"""Labelled videos in, a classifier out. `classify` on eight frames of each, with the smaller DINOv2.

    repjax fit --config=classify_video --data=clips/ --out=run

The time and the results are in docs/fv-vae.md.
"""

from repjax.configs import classify

from repjax.methods.fv_vae import Config


def get_config() -> Config:
    config = classify.get_config()
    config.backbone.name = "dinov2_small"
    config.image_size = 224
    config.video.frames = 8
    return config
