"""FV-VAE as published for CUB-200: 448×448, a frozen VGG19, no boxes.

    repjax fit --config=fv_vae_cub --data=CUB_200_2011 --out=run

--config.backbone.frozen=false and --config.boxes=true give the paper's other two rows. The 5,000 steps are
work for an accelerator. A shorter run is in docs/fv-vae.md.
"""

from repjax.methods.fv_vae import Config


def get_config() -> Config:
    return Config()
