"""FV-VAE as the loop sees it: the VAE's steps, then a sweep for the encoder and one for the SVM."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from repjax import svm
from repjax.data.rows import Rows
from repjax.methods.fv_vae import descriptors, encoders, networks, training
from repjax.methods.fv_vae.config import Config
from repjax.methods.fv_vae.embedding import Embedder
from repjax.training.protocol import Arrays, Batch, DataShape, Method, Phase, Sweep, Variables


def build(config: Config, data: DataShape) -> Method:
    vae = networks.create(config, config.network.channels(), data.classes)
    embedder = Embedder(config, encoders.create(config, vae), data.examples)
    has_vae = config.encoder == "fv_vae"

    def init(key: jax.Array) -> Variables:
        example = (jnp.zeros((1, vae.channels)), jnp.int32(0), key)
        keys = dict(zip(config.streams, jax.random.split(key, len(config.streams)), strict=True)) if has_vae else {}
        params = {stream: vae.init(own_key, *example)["params"] for stream, own_key in keys.items()}
        return {"params": params, "seed": jax.random.bits(key)}

    def add_backbones(variables: Variables, _: Sweep) -> Variables:
        added = dict.fromkeys(map(training.backbone_of, config.streams), descriptors.load_weights(config))
        return variables | {"params": variables["params"] | added}

    def fit_svm(variables: Variables, sweep: Sweep) -> Variables:
        def labelled(variables: Variables, batch: Batch) -> Arrays:
            return {"vectors": embedder(variables, batch.inputs), "labels": batch.labels}

        vectors, labels = Rows(), []
        for outputs in sweep.stream(labelled, variables):
            labels.append(outputs["labels"])
            for vector in outputs["vectors"]:
                vectors.append(vector)
        return variables | {"svm": svm.fit(vectors, np.concatenate(labels), config.svm_c)}

    def embed(variables: Variables, inputs: Any) -> Arrays:
        return {"embedding": embedder(variables, inputs)}

    def classify(variables: Variables, inputs: Any) -> Arrays:
        return {"logits": svm.logits(variables["svm"], embedder(variables, inputs))}

    learn = Phase(
        name="vae",
        steps=config.vae.steps,
        step=functools.partial(training.step, config, vae),
        optimizers=training.optimizers(config),
        prepare=None if config.backbone.frozen else add_backbones,
    )
    phases = [learn] * has_vae + [Phase("encoder", prepare=embedder.fit), Phase("svm", prepare=fit_svm)]
    return Method(init, phases, {"classify": classify, "embed": embed})
