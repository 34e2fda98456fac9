"""Compares settings for `classify_small` on a tenth of the train part. It never reads the test part.

python -m benchmarks.papers.classify_small --data=cifar10.zip --epochs=2 --variant=optimizer=adam --variant=width=16
"""

import time

from absl import app, flags

import repjax
from benchmarks import tables
from benchmarks.papers import arrays
from repjax import presets
from repjax.data.folds import place_in_class
from repjax.methods import fe_ar

DATA = flags.DEFINE_string("data", None, "Labelled images of one size.", required=True)
EPOCHS = flags.DEFINE_float("epochs", None, "Shortens all phases alike, to so many in all, before a variant's changes.")
VARIANTS = flags.DEFINE_multi_string("variant", [""], "FIELD=VALUE,FIELD=VALUE: one row. Empty: the preset.")


def main(_: list[str]) -> None:
    pixels, labels = arrays.read(DATA.value, "train")
    place, size = place_in_class(labels)
    held, rows = place >= 0.9 * size, []
    preset = presets.resolve("classify_small")
    assert isinstance(preset, fe_ar.Config)
    if EPOCHS.value:
        share = EPOCHS.value / (preset.pretraining.epochs + preset.adversarial.epochs)
        preset.pretraining.epochs *= share
        preset.adversarial.epochs *= share
        preset.min_steps = 0
    for variant in VARIANTS.value:
        start, overrides = time.perf_counter(), dict(change.split("=") for change in variant.split(",") if change)
        model = repjax.fit(pixels[~held], preset, overrides=overrides, labels=labels[~held])
        seconds, accuracy = time.perf_counter() - start, model.evaluate(pixels[held], labels=labels[held])["accuracy"]
        rows.append([variant or "the preset", f"{accuracy:.4f}", f"{seconds:.0f} s"])
        print(rows[-1], flush=True)
    print(tables.markdown(["settings", "validation accuracy", "fit"], rows))


if __name__ == "__main__":
    app.run(main)
