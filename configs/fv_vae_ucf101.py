"""FV-VAE as published for UCF101: 25 frames and their flow, ResNet-152's last layer on a pyramid.

    repjax fit --config=fv_vae_ucf101 --data=UCF-101 --config.video.split=1 --out=run

This is work for an accelerator. A shorter run is in docs/fv-vae.md.
"""

from repjax.configs import fv_vae_activitynet

from repjax.methods.fv_vae import Config


def get_config() -> Config:
    config = fv_vae_activitynet.get_config()
    config.video.streams = "rgb+flow"
    return config
