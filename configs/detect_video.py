"""A detector for video from a fixed camera. NRE on patches of optical flow.

    repjax fit --config=detect_video --data=good_clips/ --out=run

The time and the results are in docs/video.md.
"""

from repjax.methods.nre import Config


def get_config() -> Config:
    config = Config(task="detect", image_size=200, batch_size=8)
    config.network.levels, config.network.spatial, config.network.code = 2, False, 16
    config.pretraining.epochs = config.relational.epochs = 1
    config.relational.near, config.relational.far, config.relational.pixel = 0.4, 0, 10
    config.video.patch, config.video.stride, config.video.patches_per_frame = 8, 8, 64
    config.video.motion, config.video.place_floor, config.video.smoothing = True, 0.05, 5
    return config
