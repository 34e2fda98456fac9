"""A detector for small images, with no pretrained weights. GPND on histograms of edge directions.

    repjax fit --config=detect_small --data=good/ --out=run

Under half a minute on two CPU cores. The results are in docs/detect-small.md.
"""

from repjax.methods.gpnd import Config


def get_config() -> Config:
    config = Config(space="edges", width=256, input_noise=1.0, epochs=30, min_steps=600, classifier="hypothesis")
    config.loss.image_adversarial = 0
    config.loss.reconstruction = 50
    config.optimizer.b1 = 0.9
    return config
