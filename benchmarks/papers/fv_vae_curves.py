"""The paper's three curves: accuracy against the dimension, against λ₃, and under compression.

    python -m benchmarks.papers.fv_vae_curves --data=CUB_200_2011 --out=curves.svg

The curves describe; no setting is chosen from them. docs/fv-vae.md has the flags of a run that fits on a CPU.
"""

import collections

import numpy as np
from absl import app, flags
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.decomposition import KernelPCA
from sklearn.preprocessing import normalize

from benchmarks.papers import fv_vae_trials
from benchmarks.papers.fv_vae_trials import Trials, Vectors

OUT = flags.DEFINE_string("out", "curves.svg", "The plot's file.")
DIMENSIONS = [2**power for power in range(12, 18)]
CLASS_WEIGHTS = [10**power for power in range(6)]
_MACLAURIN_BLOCK = 1024

# Accuracies, by line and position along it, one per seed.
Curves = dict[str, dict[int, list[float]]]


def principal_components(vectors: Vectors, dimensions: list[int]) -> dict[int, Vectors]:
    """There are fewer components than training examples, so the curve ends there."""
    analysis = KernelPCA(kernel="linear").fit(vectors[0])
    train, test = map(analysis.transform, vectors)
    reachable = {min(dimension, train.shape[1]) for dimension in dimensions}
    return {size: (normalize(train[:, :size]), normalize(test[:, :size])) for size in reachable}


def random_maclaurin(vectors: Vectors, dimensions: list[int], seed: int) -> dict[int, Vectors]:
    """Features whose inner products estimate ⟨x, y⟩², as in compact bilinear pooling (Kar and Karnick, 2012)."""
    random, joined = np.random.default_rng(seed), np.concatenate(vectors)

    def projection() -> np.ndarray:
        return joined @ (2 * random.integers(2, size=(joined.shape[1], _MACLAURIN_BLOCK), dtype="i1") - np.float32(1))

    features = np.hstack([projection() * projection() for _ in range(-(-max(dimensions) // _MACLAURIN_BLOCK))])
    train, test = np.split(features, [len(vectors[0])])
    return {size: (normalize(train[:, :size]), normalize(test[:, :size])) for size in dimensions}


def measure(trials: Trials) -> tuple[Curves, Curves, Curves]:
    curves: list[Curves] = [collections.defaultdict(lambda: collections.defaultdict(list)) for _ in range(3)]
    by_dimension, by_weight, compressed = curves
    channels = trials.train.stored["dense"].shape[-1]

    def note(curve: Curves, line: str, position: int, vectors: Vectors) -> None:
        curve[line][position].append(accuracy := trials.accuracy(vectors))
        print(f"{line} at {position}: {accuracy:.3f}", flush=True)

    for seed in range(fv_vae_trials.SEEDS.value):
        for size in (size for size in DIMENSIONS if size >= 2 * channels):
            gmm = fv_vae_trials.config({"encoder": "gmm", "gmm_components": size // channels // 2})
            note(by_dimension, "GMM Fisher vector", size, trials.vectors(gmm, seed))
            vlad = fv_vae_trials.config({"encoder": "vlad", "vlad_centres": size // channels})
            note(by_dimension, "VLAD", size, trials.vectors(vlad, seed))
            longest = trials.vectors(fv_vae_trials.config({"vae.latents": size // channels - 1}), seed)
            note(by_dimension, "FV-VAE", size, longest)
        for weight in CLASS_WEIGHTS:
            note(by_weight, "FV-VAE", weight, trials.vectors(fv_vae_trials.config({"vae.class_weight": weight}), seed))
        shorter = [2**power for power in range(6, 14)]
        for size, vectors in principal_components(longest, shorter).items():
            note(compressed, "PCA", size, vectors)
        for size, vectors in random_maclaurin(longest, shorter, seed).items():
            note(compressed, "Random Maclaurin", size, vectors)
        for size in (size for size in shorter if 2 * channels <= size < DIMENSIONS[0]):
            fewer = fv_vae_trials.config({"vae.latents": size // channels - 1})
            note(compressed, "fewer latents", size, trials.vectors(fewer, seed))
    compressed["fewer latents"] |= by_dimension["FV-VAE"]
    return by_dimension, by_weight, compressed


def draw(axes: Axes, curves: Curves, label: str, base: int) -> None:
    for line, points in sorted(curves.items(), key=lambda entry: entry[0].lower()):
        positions = sorted(points)
        accuracies = np.array([points[position] for position in positions])
        axes.plot(positions, accuracies.mean(axis=1), marker="o", label=line)
        axes.fill_between(positions, accuracies.min(axis=1), accuracies.max(axis=1), alpha=0.2)
    axes.set_xscale("log", base=base)
    axes.set(xlabel=label, ylabel="test accuracy")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)


def main(_: list[str]) -> None:
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    scales = [("dimension", 2), ("λ₃", 10), ("dimension after compression", 2)]
    for position, (curves, scale) in enumerate(zip(measure(fv_vae_trials.load()), scales, strict=True), 1):
        draw(figure.add_subplot(1, 3, position), curves, *scale)
    figure.savefig(OUT.value)


if __name__ == "__main__":
    app.run(main)
