"""NRE's Table 3: accuracy under black-box FGSM behind each purifier, and under an attacker who knows the purifier.

python -m benchmarks.papers.nre_defence --data=mnist.npz
"""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from absl import app

import repjax
from benchmarks import tables
from benchmarks.papers import attacks, nre_protocol
from repjax.data.images import to_unit_range
from repjax.model import build_method

EPSILONS = (0.01, 0.1, 0.2, 0.3)
TRAINING, FOR_SUBSTITUTE, WHITE_BOX, WHITE_BOX_STEPS = 50_000, 150, 500, 40
PURIFIERS: dict[str, dict[str, Any]] = {
    "NRE": {"relational": True},
    "MagNet": {"relational": False},
    "NRE with a pixel term": {"relational": True, "relational.pixel": 1},
    "NRE, no noise": {"relational": True, "input_noise": 0},
    "MagNet, no noise": {"relational": False, "input_noise": 0},
}


def purifiers(pixels: np.ndarray) -> Iterator[tuple[str, Callable[[jax.Array], jax.Array]]]:
    def function(model: repjax.Model) -> Callable[[jax.Array], jax.Array]:
        return lambda x: build_method(model.record).outputs["purify"](model.variables, x)["image"]

    yield "no defence", lambda x: x
    for name in filter(nre_protocol.wanted, PURIFIERS):
        yield name, function(repjax.fit(pixels, nre_protocol.config("nre_defence_mnist", **PURIFIERS[name])))


def accuracy(logits: attacks.Logits, images: Any, labels: np.ndarray) -> str:
    named = np.concatenate([logits(images[start : start + 500]).argmax(axis=1) for start in range(0, len(images), 500)])
    return f"{np.mean(named == labels):.3f}"


def main(_: list[str]) -> None:
    (train, labels), (test, truth) = nre_protocol.split()
    target = attacks.train(32, to_unit_range(train[:TRAINING]), labels[:TRAINING].astype(np.int32), steps=3000)
    seen, images = np.split(to_unit_range(test), [FOR_SUBSTITUTE])
    substitute, truth = (
        attacks.train(16, seen, target(seen).argmax(axis=1), steps=300),
        truth[FOR_SUBSTITUTE:].astype(np.int32),
    )
    print(f"The substitute's accuracy is {accuracy(substitute, images, truth)}.\n")
    black_box = [images, *(attacks.attack(substitute, images, truth, epsilon) for epsilon in EPSILONS)]

    def row(purify: Callable[[jax.Array], jax.Array]) -> list[str]:
        defended, few, their_truth = jax.jit(lambda x: target(purify(x))), images[:WHITE_BOX], truth[:WHITE_BOX]
        white_box = (attacks.attack(defended, few, their_truth, epsilon, WHITE_BOX_STEPS) for epsilon in EPSILONS[1::2])
        return [
            *(accuracy(defended, x, truth) for x in black_box),
            *(accuracy(defended, x, their_truth) for x in white_box),
        ]

    header = [
        "accuracy",
        "clean",
        *(f"ε {each}" for each in EPSILONS),
        *(f"white box, ε {each}" for each in EPSILONS[1::2]),
    ]
    print(tables.markdown(header, [[name, *row(purify)] for name, purify in purifiers(train[:TRAINING])]))


if __name__ == "__main__":
    app.run(main)
