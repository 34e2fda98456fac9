import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from repjax.tasks import codes


def test_the_rbf_svm_labels_as_scikit_learns_does(monkeypatch):
    monkeypatch.setattr(codes, "_FIRST_WORKING_SET", 10)
    random, (x, y) = np.random.default_rng(0), load_digits(return_X_y=True)
    x, y = (x[y < 5] + random.normal(0, 7, x[y < 5].shape)) / 60, y[y < 5].astype(str)
    expected = SVC(C=codes.RBF_C, gamma=codes.RBF_GAMMA).fit(x[:500], y[:500]).predict(x[500:])
    assert np.mean(expected == y[500:]) < 0.95
    assert np.mean(codes.rbf_svm(x[:500], y[:500], x[500:]) == expected) > 0.99


def test_only_the_rbf_svm_separates_rings_whatever_their_scale():
    x = np.random.default_rng(0).normal(size=(600, 2))
    labels = (np.hypot(*x.T) > 1.18).astype(str)
    found = codes.accuracies(x[:400], labels[:400], x[400:], labels[400:])
    assert found["accuracy"] < 0.7 < 0.9 < found["rbf_accuracy"]
    assert codes.accuracies(5 + 1e3 * x[:400], labels[:400], 5 + 1e3 * x[400:], labels[400:]) == pytest.approx(found)


def test_the_last_fifth_of_each_class_is_held_out():
    assert np.flatnonzero(codes.held_out(np.array(list("abaacbaaaaaaa")))).tolist() == [5, 11, 12]
