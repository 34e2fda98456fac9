"""NRE's video anomalies as published: 30×30 patches of single frames, with λ of 0.6, 0.4 and 0.

    repjax fit --config=nre_ucsd --data=UCSDped2 --out=run

The time and the results are in docs/video.md.
"""

from repjax.methods.nre import Config


def get_config() -> Config:
    config = Config(task="detect", image_size=300, batch_size=8)
    config.network.spatial = False
    config.pretraining.epochs, config.relational.epochs = 4, 2
    config.relational.near, config.relational.far = 0.4, 0
    return config
