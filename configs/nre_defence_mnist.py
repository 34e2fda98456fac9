"""NRE as a purifier of adversarial images, with the paper's λ of 0.6, 0.2 and 0.2.

    repjax fit --config=nre_defence_mnist --data=mnist.npz --out=run
    repjax purify --model=run --data=suspect/ --out=purified

It does not stop an attacker who knows it. The results are in docs/nre.md.
"""

from repjax.methods.nre import Config


def get_config() -> Config:
    config = Config(task="purify", input_noise=0.5)
    config.network.code = 16
    config.relational.far = 0.2
    return config
