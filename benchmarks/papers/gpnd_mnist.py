"""F1 at 10 to 50% novelties, with each digit normal in turn: a table for each convention, and the paper's plot.

python -m benchmarks.papers.gpnd_mnist --data=mnist.npz --plot=f1.svg [--folds=1 --epochs=10 --width=32 --batch_size=32]
"""

import collections
from collections.abc import Iterator

import numpy as np
from absl import app, flags
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import repjax
from benchmarks import tables
from benchmarks.papers import arrays, gpnd_protocol
from benchmarks.papers.gpnd_protocol import Trial

PLOT = flags.DEFINE_string("plot", None, "A file for the line plot.")
SHARES = np.array([0.1, 0.2, 0.3, 0.4, 0.5])
CONVENTIONS = ("inliers", "novelties")


def scores(trial: Trial) -> Iterator[tuple[str, np.ndarray]]:
    """Of the validation fold, then the test fold."""
    pixels = np.concatenate([trial.validation.pixels, trial.test.pixels])
    yield "label-fused GPND", trial.fit().score(pixels).score
    plain = trial.fit(**{"fusion.enabled": False}).score(pixels)
    yield "plain GPND", plain.score
    yield "its reconstruction error alone", np.array([heat.mean() for heat in plain.grid])
    yield "`detect_small`", repjax.fit(trial.train.pixels, "detect_small", seed=trial.seed).score(pixels).score
    for name, baseline in {"LOF": arrays.local_outlier_factor, "5th neighbour": arrays.fifth_neighbour}.items():
        yield name, baseline(arrays.rows(trial.train.pixels), arrays.rows(pixels))


def plot(means: dict[str, dict[str, np.ndarray]]) -> Figure:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, (positive, lines) in zip(figure.subplots(1, 2), means.items(), strict=True):
        *detectors, (trivial, floor) = lines.items()
        for (name, values), marker in zip(detectors, "osv^Dx", strict=True):
            axes.plot(100 * SHARES, values, marker=marker, markersize=4, label=name.strip("`"))
        axes.plot(100 * SHARES, floor, ":", color="grey", label=trivial * (positive == "inliers"))
        axes.set(title=f"{positive} as positives", xlabel="novelties, %", ylabel="F1", xticks=100 * SHARES)
        axes.set_ylim(min(values.min() for _, values in detectors) - 0.04, 1)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def main(_: list[str]) -> None:
    results, areas = collections.defaultdict(list), collections.defaultdict(list)
    for trial in gpnd_protocol.trials([[str(digit)] for digit in range(10)]):
        for name, both in scores(trial):
            validation, test = np.split(both, [len(trial.validation.labels)])
            areas[name].append(roc_auc_score(trial.test.novel, test))
            for positive in CONVENTIONS:
                results[positive, name].append(
                    [gpnd_protocol.f1(trial, validation, test, each, positive) for each in SHARES]
                )
        print("AUROC", {name: f"{values[-1]:.3f}" for name, values in areas.items()}, flush=True)

    means = {positive: {name: np.mean(results[positive, name], axis=0) for name in areas} for positive in CONVENTIONS}
    means["inliers"]["always inlier"] = 2 * (1 - SHARES) / (2 - SHARES)
    means["novelties"]["always novel"] = 2 * SHARES / (1 + SHARES)
    for positive, lines in means.items():
        rows = ([name, *(f"{x:.3f}" for x in [*row, np.mean(areas.get(name, 0.5))])] for name, row in lines.items())
        print(tables.markdown([f"F1, {positive} positive", *(f"{share:.0%}" for share in SHARES), "AUROC"], rows), "\n")
    gains = np.subtract(areas["label-fused GPND"], areas["plain GPND"])
    print(f"Fusion changes the AUROC by {gains.mean():+.4f} ± {gains.std(ddof=1) / len(gains) ** 0.5:.4f}.")
    if PLOT.value:
        plot(means).savefig(PLOT.value)


if __name__ == "__main__":
    app.run(main)
