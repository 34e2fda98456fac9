import shutil
import zipfile

from tests.helpers import ROOT, python


def test_the_wheel_holds_every_file_and_works_outside_the_checkout(tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    )
    expected = {str(path.relative_to(source)) for path in (source / "repjax").rglob("*.*")}
    expected |= {f"repjax/configs/{path.name}" for path in (source / "configs").iterdir()}
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(tmp_path / "installed")
    assert "skip_ganomaly_cifar10" in python("-m", "repjax", "presets", cwd=tmp_path / "installed")
