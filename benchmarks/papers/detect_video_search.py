"""The settings of `detect_video`, compared on training clips alone: the last two, with events drawn into them.

python -m benchmarks.papers.detect_video_search --data=UCSDped1
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.ndimage
from absl import app, flags
from sklearn.metrics import roc_auc_score

import repjax
from benchmarks import tables
from benchmarks.papers import nre_ucsd

ONLY = flags.DEFINE_multi_string("only", None, "The settings to run. By default, all.")
LENGTH, EACH_KIND = 12, 24
SETTINGS: dict[str, dict[str, Any]] = {
    "the preset": {},
    "codes of 2": {"network.code": 2},
    "patches of 16": {"video.patch": 16},
    "errors count the same everywhere": {"video.place_floor": None},
    "no relational phase": {"relational.epochs": 0},
}

# (a clip, the frame to start from, a generator) -> LENGTH frames
Event = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]


def _oval(shape: tuple[int, ...], centre: np.ndarray, radii: np.ndarray) -> np.ndarray:
    offsets = (np.indices(shape[:2]) - centre[:, None, None]) / radii[:, None, None]
    return np.clip((1 - np.hypot(*offsets)) * radii.min() / 2, 0, 1)[..., None]


def _somewhere_moving(frames: np.ndarray, random: np.random.Generator) -> np.ndarray:
    change = scipy.ndimage.gaussian_filter(np.abs(frames[-1] - frames[0])[..., 0], 3)
    return random.choice(np.argwhere(change > change.max() / 3))


def nothing(clip: np.ndarray, start: int, random: np.random.Generator) -> np.ndarray:
    return clip[start : start + LENGTH]


def hurry(clip: np.ndarray, start: int, random: np.random.Generator) -> np.ndarray:
    """Around one walker, time runs three times as fast."""
    usual, fast = nothing(clip, start, random), clip[start : start + 3 * LENGTH : 3]
    return usual + _oval(clip.shape[1:], _somewhere_moving(fast, random), np.array([20, 25])) * (fast - usual)


def intruder(clip: np.ndarray, start: int, random: np.random.Generator) -> np.ndarray:
    """A blotchy oval slides along where people walk."""
    frames = nothing(clip, start, random).copy()
    centre, radii, angle = _somewhere_moving(frames, random), random.uniform(4, 10, 2), random.uniform(0, 2 * np.pi)
    velocity = random.uniform(1, 3) * np.array([np.sin(angle), np.cos(angle)])
    texture = np.clip(random.random() + scipy.ndimage.gaussian_filter(random.normal(size=clip.shape[1:]), 2), 0, 1)
    for time, frame in enumerate(frames, -LENGTH // 2):
        moved = scipy.ndimage.shift(texture, [*time * velocity, 0], order=1)
        frame += _oval(frame.shape, centre + time * velocity, radii) * (moved - frame)
    return frames


def main(_: list[str]) -> None:
    *train, first, second = nre_ucsd.read("train")[0]
    random, rows = np.random.default_rng(0), []
    events: list[Event] = [nothing, hurry, intruder]
    unseen = [
        event(clip, int(random.integers(len(clip) - 3 * LENGTH)), random).clip(0, 1).astype(np.float32)
        for event in events
        for clip in [first, second] * (EACH_KIND // 2)
    ]
    for name in ONLY.value or SETTINGS:
        good, *bad = (
            repjax.fit(train, "detect_video", overrides=SETTINGS[name]).score(unseen).score.reshape(len(events), -1)
        )
        areas = [roc_auc_score(np.arange(2 * len(good)) >= len(good), np.append(good, each)) for each in bad]
        rows.append([name, *(f"{area:.3f}" for area in areas)])
        print(rows[-1], flush=True)
    print(tables.markdown(["frame AUROC", "a walker hurries", "an object slides"], rows))


if __name__ == "__main__":
    app.run(main)
