import csv
import os
import re
from pathlib import Path

import pytest

from repjax import RepjaxError
from repjax.report import detection
from tests.helpers import blobs, write_images


def rows(folder):
    with (folder / "scores.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_page_is_self_contained_with_the_worst_images_first(model, data, tmp_path, monkeypatch):
    monkeypatch.setattr(detection, "MOST_IMAGES", 12)
    model.evaluate(data, out=tmp_path)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    worst = [row["path"] for row in sorted(rows(tmp_path), key=lambda row: -float(row["score"]))]
    assert len(worst) == 30
    assert re.findall(r"· (\S+\.png)", html) == worst[:12]
    assert html.count('alt="heat map"') == 12
    assert "Histogram" in html
    assert "ROC" in html
    assert set(re.findall(r'(?:src|href)="(.{5})', html)) == {"data:"}


def test_file_names_stay_text(model, tmp_path, monkeypatch):
    monkeypatch.chdir(write_images(tmp_path / "in", blobs(4, seed=0)))
    names = ["=1+1.png", "<img src=x onerror=alert(1)>.png", 'a,"b"\n{{ 7 * 7 }} 瓷砖.png', os.fsdecode(b"\xe9.png")]
    for index, name in enumerate(names):
        Path(f"{index:03}.png").rename(name)
    model.score(".", out=tmp_path / "out")
    assert {row["path"] for row in rows(tmp_path / "out")} == {"./=1+1.png", *names[1:3], r"\udce9.png"}
    html = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "<img src=x" not in html
    assert "&lt;img src=x" in html
    assert 'alt="ROC' not in html


def test_a_report_with_nothing_readable(model, tmp_path):
    (tmp_path / "broken.png").write_bytes(b"no")
    model.score(tmp_path / "broken.png", out=tmp_path)
    assert "broken.png: cannot read" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["scores.csv", "report.html"])
def test_only_an_earlier_report_is_replaced(model, tmp_path, name):
    for count in (1, 2):
        model.score(blobs(count, seed=0), out=tmp_path)
    assert len(rows(tmp_path)) == 2
    (tmp_path / name).write_text("mine")
    with pytest.raises(RepjaxError, match="not written by repjax"):
        model.score(blobs(1, seed=0), out=tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_a_table_with_a_users_own_column_is_kept(model, tmp_path):
    (tmp_path / "scores.csv").write_text("path,score,p_value,verdict,error,notes\n")
    with pytest.raises(RepjaxError, match="not written by repjax"):
        model.score(blobs(1, seed=0), out=tmp_path)
