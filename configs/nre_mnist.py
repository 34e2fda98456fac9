"""NRE's embedding, with the paper's λ of 0.5, 0.2 and 0.3, at 28×28.

    repjax fit --config=nre_mnist --data=mnist.npz --out=run

The time and the results are in docs/nre.md.
"""

from repjax.methods.nre import Config


def get_config() -> Config:
    return Config(input_noise=0.5)
