import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from repjax.data import folds


@pytest.mark.parametrize("seed", range(3))
def test_near_duplicates_share_a_fold_and_folds_are_even(seed, monkeypatch):
    monkeypatch.setattr(folds, "_BLOCK_ROWS", 30)
    random = np.random.default_rng(seed)
    part = random.permutation(np.repeat(np.arange(40), random.integers(1, 7, 40)))
    signatures = 5 + random.normal(size=(40, 500))[part] + 0.8 * random.normal(size=(len(part), 500))
    group = folds.groups(signatures)
    assert adjusted_rand_score(part, group) == 1
    fold = folds.deal(group, 4, seed)
    assert len(set(zip(part, fold, strict=True))) == 40
    assert np.ptp(np.bincount(fold)) <= 6


@pytest.mark.parametrize("count", [2, 20, 200])
def test_no_fold_holds_a_whole_kind_of_product(count):
    kind = np.arange(count) % 2
    signatures = np.eye(50)[kind] + 0.01 * np.random.default_rng(0).normal(size=(count, 50))
    fold = folds.deal(folds.groups(signatures), 4, seed=0)
    assert all(len(set(fold[kind == each])) >= min(count // 2, 2) for each in (0, 1))
    assert len(set(folds.deal(folds.groups(np.ones((count, 5))), 4, seed=0))) > 1
