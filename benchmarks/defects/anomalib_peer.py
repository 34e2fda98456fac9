"""One stage of anomalib's PatchCore or PaDiM, as `peers.py` runs it: fit, or score.

These are anomalib's own networks at its default 256×256, without the cost of its Lightning trainer.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from absl import app, flags
from anomalib.models.components import KCenterGreedy
from anomalib.models.image.padim.torch_model import PadimModel
from anomalib.models.image.patchcore.torch_model import PatchcoreModel

from repjax.config import InputSpec
from repjax.data import examples, images, reading
from repjax.data.items import Part
from repjax.data.sources import open_source

PEER = flags.DEFINE_enum("peer", None, ["PatchCore", "PaDiM"], "The method.", required=True)
STAGE = flags.DEFINE_enum("stage", None, ["fit", "score"], "What to do.", required=True)
DATA = flags.DEFINE_string("data", None, "In MVTec's layout.", required=True)
OUT = flags.DEFINE_string("out", None, "A folder for the model and the scores.", required=True)
CORESET = flags.DEFINE_float("coreset", 0.01, "PatchCore's share of patches. anomalib's default, 0.1, is slower.")
_BATCH_SIZE = 8
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def batches(part: Part) -> Iterator[torch.Tensor]:
    items, waiting = open_source(DATA.value, part).items, []
    for count, found in enumerate(reading.read(items, InputSpec(256), part), 1):
        assert not isinstance(found, str), found
        waiting.append((examples.as_floats(images.with_channels(found.pixels, 3)) - _MEAN) / _DEVIATION)
        if len(waiting) == _BATCH_SIZE or count == len(items):
            yield torch.from_numpy(np.stack(waiting)).permute(0, 3, 1, 2)
            waiting = []


def faster_distances(sampler: Any, cluster_center: torch.Tensor) -> None:
    """The same greedy picks from one matrix-vector product. anomalib's own update would take over an hour."""
    if sampler.min_distances is None:
        sampler.squares = sampler.features.square().sum(dim=1)
        sampler.min_distances = torch.full((len(sampler.features), 1), torch.inf)
    centre = sampler.features[cluster_center]
    squared = torch.addmv(sampler.squares + centre @ centre, sampler.features, centre, alpha=-2)
    sampler.min_distances = torch.minimum(sampler.min_distances, squared[:, None])


@torch.no_grad()
def main(_: list[str]) -> None:
    torch.manual_seed(0)
    folder, is_patchcore, fitting = Path(OUT.value), PEER.value == "PatchCore", STAGE.value == "fit"
    model: Any
    if is_patchcore:
        model = PatchcoreModel(["layer2", "layer3"], "wide_resnet50_2.tv_in1k", pre_trained=fitting)
    else:
        model = PadimModel(pre_trained=fitting)
    if fitting:
        model.feature_extractor.eval()
        for batch in batches("train"):
            model(batch)
        with mock.patch.object(KCenterGreedy, "update_distances", faster_distances):
            model.subsample_embedding(CORESET.value) if is_patchcore else model.fit()
        torch.save(model.state_dict(), folder / "model.pt")
        return
    model.load_state_dict(torch.load(folder / "model.pt"))
    outputs = [model.eval()(batch) for batch in batches("test")]
    score, heatmap = (torch.cat([getattr(each, name) for each in outputs]) for name in ("pred_score", "anomaly_map"))
    np.savez(folder / "scores.npz", score=score.flatten().numpy(), heatmap=heatmap[:, 0].numpy())


if __name__ == "__main__":
    app.run(main)
