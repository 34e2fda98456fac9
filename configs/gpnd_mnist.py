"""Label-fused GPND as published: 32×32, 16 latents, 80 epochs.

    repjax fit --config=gpnd_mnist --data=mnist.npz --normal=7 --out=run

One digit's 3,100 steps should take about half an hour on two CPU cores. Shorter runs are in docs/gpnd.md.
"""

from repjax.methods.gpnd import Config


def get_config() -> Config:
    return Config()
