import csv
import io
import json
import shutil

import jax
import pytest

from repjax import presets
from tests.helpers import ROOT, blobs, python, write_images

SMALL = "--config.image_size=8", "--config.width", "4", "--config.batch_size=8", "--max_steps=2"


def table(output):
    return list(csv.DictReader(io.StringIO(output)))


def test_fit_takes_a_flagfile_overrides_and_classes(command, tmp_path):
    for name in ("airplane", "bird", "cat"):
        write_images(tmp_path / "data" / name, blobs(20, seed=0))
    flagfile = f"--flagfile={ROOT}/launch/skip_ganomaly_cifar10.flags"
    assert command("fit", flagfile, *SMALL, f"--data={tmp_path}/data", f"--out={tmp_path}/run")[:2] == (0, "")
    record = json.loads((tmp_path / "run" / "run.json").read_text())
    assert (record["classes"], record["image_shape"], record["config"]["width"]) == (["bird", "cat"], [8, 8, 1], 4)
    status, output, _ = command("eval", f"--model={tmp_path}/run", f"--data={tmp_path}/data")
    assert (status, json.loads(output)["auroc"]) == (0, pytest.approx(0.5))


def test_score_prints_what_the_api_returns(command, run, model, data, tmp_path):
    status, output, _ = command(
        "score", f"--model={run}", f"--data={data}", f"--out={tmp_path}", "--false_alarm_rate=0.3"
    )
    expected = model.score(data)
    assert status == 0
    assert output.startswith("path,score,p_value,verdict,error\n")
    assert output == (tmp_path / "scores.csv").read_text()
    assert [float(row["score"]) for row in table(output)] == pytest.approx(expected.score, rel=1e-6)
    assert [row["verdict"] == "anomaly" for row in table(output)] == list(expected.p_value <= 0.3)


def test_an_unreadable_file_gets_a_row_and_fails_the_command_at_the_end(command, run, data, tmp_path):
    folder = shutil.copytree(data / "test", tmp_path / "test")
    damaged = folder / "good" / "003.png"
    damaged.write_bytes(damaged.read_bytes()[:100])
    status, output, _ = command("score", f"--model={run}", f"--data={folder}")
    (failed,) = (row for row in table(output) if row["error"])
    assert (status, len(table(output))) == (1, 30)
    assert (failed["path"], failed["score"], failed["verdict"]) == (str(damaged), "", "")
    status, output, _ = command("eval", f"--model={run}", f"--data={folder}")
    assert status == 1
    assert json.loads(output).keys() >= {"auroc", "average_precision", "f1", "eer", "recall", "false_alarm_rate"}


def test_the_fields_that_presets_prints_are_a_flagfile(command, tmp_path):
    assert [line.split()[0] for line in command("presets")[1].splitlines()] == list(presets.summaries())
    _, fields, _ = command("presets", "--config=detect_small", "--config.channels=1")
    assert "--config.channels=1\n" in fields
    (tmp_path / "flags").write_text(fields)
    assert command("presets", "--config=gpnd_mnist", f"--flagfile={tmp_path}/flags")[1] == fields


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scroe", "did you mean score?"),
        ("fit --data={data}", "--out must be given"),
        ("fit --data={data} --out={new} --max_step=3", "did you mean --max_steps?"),
        ("fit --data={data} --out={new} --max_steps=many", "max_steps"),
        ("fit --data={data} --out={new} --max_steps=0", "at least 1"),
        ("fit --data={data} --out={new} --seed=-1", "--seed"),
        ("fit --data={data} --out={new} stray", "unexpected argument 'stray'"),
        ("fit --data={data} --out={new} --flagfile=missing", "flagfile"),
        ("fit --data={data} --out={new} --config=skip_ganomaly_cifar", "did you mean skip_ganomaly_cifar10?"),
        ("fit --data={data} --out={new} --config=missing.py", "does not exist"),
        ("fit --data={data} --out={new} --config.denoiser.learning_rat=1", "did you mean denoiser.learning_rate?"),
        ("fit --data={data} --out={new} --config.batch_size=0", "batch_size cannot be '0'"),
        ("fit --data={data} --out={new} --config=detect_small --config.space=edge", "'pixels' or 'edges'"),
        ("fit --data={data} --out={new} --config=detect_small --config.latents=600", "fewer than the 512"),
        ("fit --data={data} --out={new} --config=skip_ganomaly_cifar10 --config.corruption.mask_grid=1", "mask_grid"),
        ("fit --data={data} --out={new} --anomalous=spots", "did you mean spot?"),
        ("fit --data={empty} --out={new}", "holds no images"),
        ("fit --data={new} --out={new}", "does not exist"),
        ("fit --data={data}/train/good/000.png --config=detect_small --out={new}", "one good image"),
        ("fit --data={data} --out={data}", "is not a run"),
        ("fit --data={data} --out={data}/train/good/000.png", "is not a run"),
        ("fit --data={data} --out={run}", "holds another run"),
        ("score --model={new} --data={data}", "does not exist"),
        ("score --model={empty} --data={data}", "is not a run"),
        ("score --model={run} --data={empty}", "holds no images"),
        ("score --model={run} --data={data} --config.width=3", "unknown flag"),
        ("score --model={run} --data={data} --false_alarm_rate=5", "5% is 0.05"),
        ("score --model={run} --data={data} --false_alarm_rate=0.01", "at least 495 good images"),
        ("score --model={run} --data={data} --false_alarm_rate=0.1 --threshold=1", "not both"),
        ("score --model={run} --data={data} --threshold=nan", "finite"),
        ("threshold --model={run} --data={data}/train", "takes normal and anomalous"),
        ("purify --model={run} --data={data} --out={new}", "but not purify"),
        ("eval --model={run} --data={data}/test/good", "no class"),
    ],
)
def test_a_mistake_gets_one_line_before_anything_compiles(command, data, run, tmp_path, caplog, arguments, message):
    jax.clear_caches()
    with jax.log_compiles():
        status, output, errors = command(
            *arguments.format(data=data, run=run, empty=tmp_path, new=tmp_path / "new").split()
        )
    assert (status, output) == (2, "")
    assert len(errors.splitlines()) == 1
    assert message in errors
    assert "Compiling" not in caplog.text
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"], ["presets"]], ids=" ".join)
def test_help_does_not_import_jax(arguments):
    output = python(
        "-c", f"import sys; from repjax.cli.main import main; main({arguments}); print('jax' in sys.modules)"
    )
    assert output.endswith("\nFalse\n")
    assert len(output.splitlines()) > 2


def test_the_demo_finds_the_odd_digits(tmp_path):
    assert json.loads(python("-m", "repjax", "demo", f"--out={tmp_path}"))["auroc"] > 0.9
    assert "ROC" in (tmp_path / "report.html").read_text(encoding="utf-8")
