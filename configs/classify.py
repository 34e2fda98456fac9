"""A small labelled folder in, a classifier out. DINOv2's class token beside FV-VAE on its patches.

    repjax fit --config=classify --data=birds/ --out=run

The time and the results are in docs/fv-vae.md.
"""

from repjax.methods.fv_vae import Config


def get_config() -> Config:
    return Config.model_validate(
        {
            "image_size": 280,
            "batch_size": 16,
            "backbone": {"name": "dinov2_base"},
            "vae": {"latents": 63, "class_weight": 0, "steps": 300, "descriptors": 64},
            "global_weight": 0.6,
        }
    )
