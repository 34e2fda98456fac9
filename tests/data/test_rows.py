import tracemalloc

import numpy as np
import pytest

from repjax.data import rows


@pytest.mark.parametrize("memory", [2**30, 1000])
def test_rows_come_back_as_they_went_in(monkeypatch, memory):
    monkeypatch.setattr(rows, "MEMORY_BYTES", memory)
    random, stack = np.random.default_rng(0), rows.Rows()
    expected = random.random((50, 3, 7)).astype(np.float16)
    for count, row in enumerate(np.asfortranarray(expected), 1):
        stack.append(row)
        indices = random.integers(count, size=4)
        np.testing.assert_array_equal(stack[indices], expected[indices])
    np.testing.assert_array_equal(list(stack), expected)
    with pytest.raises(IndexError):
        stack[np.array([50])]


def test_rows_past_the_limit_leave_memory_and_no_file(monkeypatch, tmp_path):
    monkeypatch.setattr(rows, "MEMORY_BYTES", 2**20)
    monkeypatch.setattr(rows, "_LARGE_FILES", tmp_path)
    tracemalloc.start()
    stack = rows.Rows()
    for _ in range(300):
        stack.append(np.ones(2**14))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 2**20
    assert stack[np.array([299])].sum() == 2**14
    assert not list(tmp_path.iterdir())
