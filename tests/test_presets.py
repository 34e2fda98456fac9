import pytest

from repjax import RepjaxError, presets

EDITED_PRESET = """
from repjax.configs import detect_small

def get_config():
    config = detect_small.get_config()
    config.optimizer.{} = 0.5
    return config
"""


def test_a_file_can_edit_a_preset_without_changing_it(tmp_path):
    (tmp_path / "mine.py").write_text(EDITED_PRESET.format("learning_rate"))
    config = presets.resolve(tmp_path / "mine.py", {"width": "8"})
    assert (config.optimizer.learning_rate, config.width) == (0.5, 8)
    assert presets.resolve("detect_small").optimizer.learning_rate != 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EDITED_PRESET.format("rate"), "unknown config field 'rate'"),
        ("def get_config(): return {'method': 'skip_ganomaly', 'loss': {'contxt': 1}}", "'loss.contxt'"),
        ("def get_config(): return {'method': 'ganomaly'}", "did you mean skip_ganomaly"),
        ("def get_config(): return 3", "must return a config"),
        ("config = 3", "get_config"),
        ("def (", "SyntaxError"),
    ],
)
def test_a_faulty_file_is_explained(tmp_path, text, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(RepjaxError, match=message):
        presets.resolve(tmp_path / "mine.py")
