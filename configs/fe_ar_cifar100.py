"""FE-AR as published for CIFAR-100, with the small network.

    repjax fit --config=fe_ar_cifar100 --data=cifar100.zip --out=run

--config.generator=vgg gives the paper's other row. Shorter runs on CIFAR-10 are in docs/fe-ar.md.
"""

from repjax.methods.fe_ar import Config


def get_config() -> Config:
    return Config()
