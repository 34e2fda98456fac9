"""The Python examples in the docs run as written."""

import runpy
import shutil

import numpy as np

from repjax import presets
from tests.helpers import ROOT, TINY, python_blocks


def run_page(page, folder):
    (folder / "page.py").write_text(python_blocks(page), encoding="utf-8")
    return runpy.run_path(str(folder / "page.py"))


def test_the_losses_train_someone_elses_model(tmp_path):
    page = run_page("docs/losses.md", tmp_path)
    assert page["history"][-1] < page["history"][0] - 20
    assert page["vectors"].shape == (10, 9 * 64)
    assert np.isfinite(page["vectors"]).all()


def test_fe_ar_regularises_someone_elses_classifier(tmp_path):
    page = run_page("docs/fe-ar.md", tmp_path)
    assert page["accuracy"] > 0.9


def test_the_api_page(tmp_path, data, monkeypatch):
    for part, name in [("train/good", "good"), ("test/spot", "today"), ("test", "labelled")]:
        shutil.copytree(data / part, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    resolve = presets.resolve
    monkeypatch.setattr(
        presets, "resolve", lambda config, *rest: resolve(TINY if isinstance(config, str) else config, *rest)
    )
    page = run_page("docs/python.md", tmp_path)
    assert page["result"].is_anomaly.all()
    assert (tmp_path / "report" / "report.html").exists()


def test_every_loss_and_config_field_is_documented():
    from repjax import losses

    assert all(f"`{name}(" in (ROOT / "docs/losses.md").read_text(encoding="utf-8") for name in losses.__all__)
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    for preset in presets.summaries():
        assert [
            name for name, _ in presets.fields(presets.resolve(preset).model_dump()) if f"`{name}`" not in manual
        ] == []
