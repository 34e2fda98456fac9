"""NRE's Table 4: frame AUROC and EER on UCSD, beside two simple detectors. A frame's score is its worst patch's.

python -m benchmarks.papers.nre_ucsd --data=UCSDped1
"""

import time
from collections.abc import Callable, Iterator

import jax
import numpy as np
from absl import app, flags
from sklearn.decomposition import PCA

import repjax
from benchmarks import tables
from repjax.config import InputSpec
from repjax.data import clips, images
from repjax.data.items import Part
from repjax.data.sources import open_source
from repjax.methods.nre.patches import Grid
from repjax.tasks import evaluation

DATA = flags.DEFINE_string("data", None, "One scene of UCSD.", required=True)
ROWS = flags.DEFINE_integer("models", 4, "How many of the models to run.")
MODELS: dict[str, tuple[str, dict[str, float]]] = {
    "`detect_video`": ("detect_video", {}),
    "`detect_video`, no smoothing": ("detect_video", {"video.smoothing": 0}),
    "`nre_ucsd`": ("nre_ucsd", {}),
    "`nre_ucsd`, λ 0.6, 0.2, 0.2": ("nre_ucsd", {"relational.near": 0.2, "relational.far": 0.2}),
}


def read(part: Part) -> tuple[list[np.ndarray], np.ndarray]:
    """Each clip's frames, and whether each frame is anomalous."""
    items = open_source(DATA.value, part, spec=InputSpec(8, clips=True)).items
    frames = [images.to_unit_range(np.stack([item.read() for item in items[span]])) for span in clips.spans(items)]
    return frames, np.array([item.label == "anomalous" for item in items])


def simple_detectors(train: list[np.ndarray]) -> Iterator[tuple[str, Callable[[np.ndarray], np.ndarray]]]:
    cut = jax.jit(Grid(train[0].shape[1:], (30, 30), stride=15).cut)

    def rows(frames: np.ndarray) -> np.ndarray:
        return np.reshape(cut(frames), (-1, 900))

    def worst(residuals: np.ndarray, clip: np.ndarray) -> np.ndarray:
        return np.square(residuals).mean(axis=1).reshape(len(clip), -1).max(axis=1)

    pca = PCA(64, random_state=0).fit(rows(np.concatenate(train)[::3]))
    yield "PCA-64 residual", lambda clip: worst(rows(clip) - pca.inverse_transform(pca.transform(rows(clip))), clip)
    yield "frame difference", lambda clip: worst(rows(np.diff(clip, axis=0, prepend=clip[1:2])), clip)


def main(_: list[str]) -> None:
    rows, (test, truth) = [], read("test")
    for name, (preset, overrides) in list(MODELS.items())[: ROWS.value]:
        start = time.perf_counter()
        model = repjax.fit(DATA.value, preset, overrides=overrides)
        fitted = time.perf_counter()
        result = model.score(DATA.value)
        speed = f"{fitted - start:.0f} s", f"{len(truth) / (time.perf_counter() - fitted):.0f}"
        verdicts = (f"{result.is_anomaly[kind].mean():.2f}" for kind in (truth, ~truth))
        rows.append([name, *(f"{x:.3f}" for x in evaluation.auroc_and_eer(truth, result.score)), *verdicts, *speed])
    for name, detect in simple_detectors(read("train")[0]):
        scores = np.concatenate([detect(clip) for clip in test])
        rows.append([name, *(f"{x:.3f}" for x in evaluation.auroc_and_eer(truth, scores)), *[""] * 4])
    print(tables.markdown(["detector", "frame AUROC", "EER", "recall", "false alarms", "fit", "frames a second"], rows))


if __name__ == "__main__":
    app.run(main)
