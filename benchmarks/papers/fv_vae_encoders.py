"""FV-VAE against its rivals, on the same descriptors and with the same SVM.

    python -m benchmarks.papers.fv_vae_encoders --data=CUB_200_2011
    python -m benchmarks.papers.fv_vae_encoders --data=UCF-101 --config=fv_vae_ucf101

docs/fv-vae.md has the flags of a run that fits on a CPU.
"""

from typing import Any

from absl import app

from benchmarks import tables
from benchmarks.papers import fv_vae_trials

# Each encoder's fields, and whether it draws random numbers.
ENCODERS: dict[str, tuple[dict[str, Any], bool]] = {
    "global activations": ({"encoder": "global"}, False),
    "average": ({"encoder": "average"}, False),
    "concatenation": ({"encoder": "concatenation"}, False),
    "GMM Fisher vector": ({"encoder": "gmm"}, True),
    "VLAD": ({"encoder": "vlad"}, True),
    "bilinear": ({"encoder": "bilinear"}, False),
    "FV-VAE⁻ (λ₃ = 0)": ({"vae.class_weight": 0}, True),
    "FV-VAE": ({}, True),
}


def main(_: list[str]) -> None:
    trials, rows = fv_vae_trials.load(), []
    streams = fv_vae_trials.config({}).input_spec.streams
    columns = [*streams, "fused"] if len(streams) > 1 else ["accuracy"]
    for name, (overrides, is_random) in ENCODERS.items():
        accuracies = []
        for seed in range(fv_vae_trials.SEEDS.value if is_random else 1):
            train, test = trials.vectors(fv_vae_trials.config(overrides), seed)
            length = train.shape[1] // len(streams)
            parts = [slice(position * length, (position + 1) * length) for position in range(len(streams))]
            # Alone, a stream's share of the vector has unit length.
            alone = [(train[:, part] * len(parts) ** 0.5, test[:, part] * len(parts) ** 0.5) for part in parts]
            accuracies.append([trials.accuracy(vectors) for vectors in alone + [(train, test)] * (len(parts) > 1)])
        rows.append([name, f"{length:,}", *map(fv_vae_trials.summary, zip(*accuracies, strict=True))])
        print(tables.markdown(["encoder", "dimension", *columns], rows), end="\n\n", flush=True)


if __name__ == "__main__":
    app.run(main)
