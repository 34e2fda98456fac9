"""What labels are worth when 3 or 6 digits are normal.

python -m benchmarks.papers.gpnd_labels --data=mnist.npz [--draws=2 --folds=1 --epochs=3 --width=32 --batch_size=32]
"""

import collections
from collections.abc import Iterator

import numpy as np
from absl import app, flags
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import repjax
from benchmarks import tables
from benchmarks.papers import arrays, gpnd_protocol
from benchmarks.papers.gpnd_protocol import Trial

DRAWS = flags.DEFINE_integer("draws", 3, "Random choices of the normal digits.")


def results(trial: Trial) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Scores and classes of the validation fold, then the test fold."""
    pixels, (normal, labels, _) = np.concatenate([trial.validation.pixels, trial.test.pixels]), trial.train

    def small(**overrides: bool) -> repjax.Model:
        return repjax.fit(
            normal, "detect_small", None, trial.seed, overrides=overrides, labels=labels, normal=set(labels)
        )

    models = {
        "label-fused GPND": trial.fit(classifier="hypothesis"),
        "plain GPND, SVM": trial.fit(**{"fusion.enabled": False}),
        "`detect_small`": small(),
        "`detect_small` without fusion, SVM": small(**{"fusion.enabled": False}),
    }
    for name, model in models.items():
        result = model.score(pixels)
        assert result.logits is not None
        yield name, result.score, np.array(model.record.classes)[result.logits.argmax(axis=1)]
    normal, rows = arrays.rows(normal), arrays.rows(pixels)
    yield (
        "5 neighbours",
        arrays.fifth_neighbour(normal, rows),
        KNeighborsClassifier().fit(normal, labels).predict(rows),
    )


def main(_: list[str]) -> None:
    random, cells = np.random.default_rng(0), collections.defaultdict(list)
    for count in (3, 6):
        choices = [random.permutation(10)[:count].astype(str).tolist() for _ in range(DRAWS.value)]
        for trial in gpnd_protocol.trials(choices):
            test, start = trial.test, len(trial.validation.labels)
            for name, scores, named in results(trial):
                f1 = gpnd_protocol.f1(trial, scores[:start], scores[start:], 0.5, "inliers")
                accuracy = np.mean((named[start:] == test.labels)[~test.novel])
                cells[count, name].append([roc_auc_score(test.novel, scores[start:]), f1, accuracy])
                print(np.unique(trial.train.labels), name, np.round(cells[count, name][-1], 3), flush=True)
    rows = (
        [
            str(count),
            name,
            *(f"{each.mean():.3f} ({each.min():.3f} to {each.max():.3f})" for each in np.array(values).T),
        ]
        for (count, name), values in cells.items()
    )
    print(tables.markdown(["normal digits", "model", "AUROC", "inlier F1 at 50%", "accuracy on inliers"], rows))


if __name__ == "__main__":
    app.run(main)
