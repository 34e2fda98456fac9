"""The commands on real data sets, from the folder that REPJAX_DATA names."""

import json
import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif("REPJAX_DATA" not in os.environ, reason="REPJAX_DATA is not set")


@pytest.mark.parametrize(
    ("name", "flags", "tested", "lowest_auroc"),
    [
        ("cifar10_jpeg.zip", ["--config=skip_ganomaly_cifar10", "--anomalous=airplane", "--max_steps=5"], 10_000, None),
        ("magnetic_tile.zip", ["--config.image_size=112", "--config.denoiser.steps=200"], 580, 0.75),
        ("mnist.npz", ["--config=detect_small", "--normal=8"], 10_000, 0.96),
    ],
    ids=["cifar10", "magnetic_tile", "mnist"],
)
def test_fit_and_eval(command, tmp_path, name, flags, tested, lowest_auroc):
    data = f"--data={Path(os.environ['REPJAX_DATA']) / name}"
    assert command("fit", data, *flags, f"--out={tmp_path}/run")[0] == 0
    status, output, _ = command("eval", data, f"--model={tmp_path}/run", f"--out={tmp_path}/report")
    metrics = json.loads(output)
    assert status == 0
    assert len((tmp_path / "report" / "scores.csv").read_text().splitlines()) == 1 + tested
    assert metrics["false_alarm_rate"] < 0.12
    if lowest_auroc:
        assert metrics["auroc"] > lowest_auroc


@pytest.mark.parametrize(
    ("name", "flags", "lowest_accuracy"),
    [
        ("cub20.zip", ["--config=classify", "--config.image_size=112"], 0.6),
        ("ucf101_4class.zip", ["--config=classify_video", "--config.image_size=112", "--config.video.frames=2"], 0.7),
    ],
    ids=["cub20", "ucf101"],
)
def test_fit_and_eval_a_classifier(command, tmp_path, name, flags, lowest_accuracy):
    data = f"--data={Path(os.environ['REPJAX_DATA']) / name}"
    assert command("fit", data, *flags, "--config.backbone.name=dinov2_small", f"--out={tmp_path}")[0] == 0
    status, output, _ = command("eval", data, f"--model={tmp_path}")
    assert status == 0
    assert json.loads(output)["accuracy"] > lowest_accuracy


def test_ucsd_and_its_damaged_frame(command, tmp_path):
    folder, model = Path(os.environ["REPJAX_DATA"]), f"--model={tmp_path}"
    data, quick = f"--data={folder}/ucsd_ped1_subset.zip", ["--config.image_size=100", "--max_steps=40"]
    assert command("fit", "--config=detect_video", data, *quick, f"--out={tmp_path}")[0] == 0
    status, output, _ = command("eval", data, model)
    assert status == 0
    assert json.loads(output)["auroc"] > 0.75
    assert json.loads(output)["f1_flag_everything"] == pytest.approx(2 * 1476 / (2000 + 1476))
    status, output, _ = command("score", f"--data={folder}/ucsd_ped1_tiff_sample.zip", model)
    assert status == 1
    assert [row.split(",")[0][-7:] for row in output.splitlines()[1:] if not row.split(",")[1]] == ["142.tif"]
