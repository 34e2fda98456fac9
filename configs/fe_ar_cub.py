"""FE-AR as published for CUB-200: an ImageNet VGG on 224×224 crops, with SGD.

    repjax fit --config=fe_ar_cub --data=CUB_200_2011 --out=run

It is work for an accelerator. --config.backbone.name takes any backbone; a short run is in docs/fe-ar.md.
"""

from repjax.methods.fe_ar import Config


def get_config() -> Config:
    return Config.model_validate(
        {
            "image_size": 256,
            "channels": 3,
            "batch_size": 32,
            "generator": "backbone",
            "augmentation": {"crop": 224, "shift": 0},
            "optimizer": "sgd",
            "head": {"epochs": 10, "learning_rate": 1e-3},
            "pretraining": {"epochs": 30, "learning_rate": 1e-4},
            "adversarial": {"epochs": 20, "learning_rate": 1e-5},
        }
    )
