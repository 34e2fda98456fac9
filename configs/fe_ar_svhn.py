"""FE-AR as published for SVHN, with the small network.

    repjax fit --config=fe_ar_svhn --data=svhn.zip --out=run

--config.generator=vgg gives the paper's other row. Shorter runs on CIFAR-10 are in docs/fe-ar.md.
"""

from repjax.methods.fe_ar import Config


def get_config() -> Config:
    # A mirrored digit is not that digit.
    return Config.model_validate({"augmentation": {"flip": "none"}})
