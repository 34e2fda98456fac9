"""Skip-GANomaly as published: 32×32, 25 epochs.

    repjax fit --config=skip_ganomaly_cifar10 --data=cifar10.zip --anomalous=airplane --out=run

The 17,188 steps should take about an hour on two CPU cores. A shorter run is in docs/skip-ganomaly.md.
"""

from repjax.methods.skip_ganomaly import Config


def get_config() -> Config:
    return Config()
