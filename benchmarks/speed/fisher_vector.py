"""Encoding one image's descriptors into 131,072 numbers, beside scikit-image's GMM Fisher vector.

python -m benchmarks.speed.fisher_vector [--descriptors=784]
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from absl import app, flags
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture

from benchmarks import tables
from benchmarks.speed.timing import Contender, take_turns
from repjax.methods.fv_vae import Config, encoders, networks

DESCRIPTORS = flags.DEFINE_integer(
    "descriptors", 784, "Of each image: 784 from VGG and 196 from ResNet-18, at 448×448."
)
CHANNELS, COMPONENTS = 512, 128


def ours(encoder: encoders.Encoder, x: np.ndarray, **fitted: Any) -> Contender:
    x = x[:, None].astype(np.float16)  # as `fit` caches them
    fitted |= encoder.fit(
        encoders.TrainingSet(len(x), 0, lambda function: iter([np.asarray(function(fitted, jnp.asarray(x, "f")))]))
    )
    encode, fitted = jax.jit(lambda fitted, x: encoder(fitted, x.astype("f"))), jax.device_put(fitted)
    return lambda: np.asarray(encode(fitted, x))


def scikit_image(x: np.ndarray) -> Contender:
    mixture = GaussianMixture(COMPONENTS, covariance_type="diag", random_state=0).fit(np.concatenate(x[:8]))
    return lambda: [fisher_vector(image, mixture, improved=True) for image in x]


def main(_: list[str]) -> None:
    config, key = Config(), jax.random.key(0)
    x = (
        np.random.default_rng(0)
        .standard_normal((config.prediction_batch_size, DESCRIPTORS.value, CHANNELS), "f")
        .clip(0)
    )
    x /= np.linalg.norm(x, axis=2, keepdims=True)
    vae = networks.create(config, CHANNELS, classes=0)
    params = vae.init(key, x[0], np.int32(0), key)["params"]
    contenders = {
        "FV-VAE": ours(encoders.create(config, vae), x, vae=params),
        "FV-VAE, float32": ours(encoders.FisherVAE(vae), x, vae=params),
        "repjax's GMM Fisher vector": ours(encoders.FisherGMM(COMPONENTS), x),
        "scikit-image, float32": scikit_image(x),
        "scikit-image, float64": scikit_image(x.astype(float)),
    }
    times = {name: 1000 * np.median(each) / len(x) for name, each in take_turns(contenders, 8, 3).items()}
    rows = [[name, f"{each:.2f} ms", f"{each / times['FV-VAE']:.2f}×"] for name, each in times.items()]
    print(tables.markdown(["encoder", "per image", "against FV-VAE"], rows))


if __name__ == "__main__":
    app.run(main)
