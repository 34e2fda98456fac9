"""FV-VAE as published for ActivityNet: 25 frames, ResNet-152's last layer on a pyramid.

    repjax fit --config=fv_vae_activitynet --data=activitynet/ --out=run

The data is one folder of videos per class. This is work for an accelerator.
"""

from repjax.methods.fv_vae import Config


def get_config() -> Config:
    config = Config(image_size=224, pyramid=True)
    config.backbone.name = "resnet152"
    config.video.frames = 25
    return config
