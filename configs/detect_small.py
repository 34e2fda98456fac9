"""A detector for small images, with no pretrained weights. Skip-GANomaly on masked input at 64×64.

    repjax fit --config=detect_small --data=good/ --out=run

About two minutes on two CPU cores for a small folder. The results are in docs/skip-ganomaly.md.
"""

from repjax.methods.skip_ganomaly import Config


def get_config() -> Config:
    config = Config(image_size=64, width=32, batch_size=32, epochs=10, min_steps=600)
    config.corruption.mask_grid = 8
    return config
