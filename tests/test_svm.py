import numpy as np
import pytest
import scipy.special
from sklearn.svm import SVC

from repjax import svm
from repjax.data.rows import Rows


def clusters(count, classes, spread, seed=0):
    random = np.random.default_rng(seed)
    labels = random.permutation(count) % classes
    vectors = np.random.default_rng(99).normal(size=(classes, 40))[labels] + spread * random.normal(size=(count, 40))
    return np.float32(vectors / np.linalg.norm(vectors, axis=1, keepdims=True)), labels


@pytest.mark.parametrize("classes", [2, 5])
def test_margins_match_scikit_learn_however_the_vectors_are_stored(classes, monkeypatch):
    vectors, labels = clusters(90, classes, spread=3)
    expected = np.stack(
        [SVC(C=10, kernel="linear").fit(vectors, labels == each).decision_function(vectors) for each in range(classes)]
    ).T
    monkeypatch.setattr(svm, "_BLOCK_BYTES", 4 * 40 * 13)
    rows = Rows()
    for vector in vectors:
        rows.append(vector)
    logits = svm.logits(svm.fit(rows, labels, c=10), vectors)
    np.testing.assert_allclose(logits / logits.std() * expected.std(), expected, atol=5e-3)


def test_confidence_matches_accuracy_on_new_vectors():
    machine = svm.fit(*clusters(400, 8, spread=2.5), c=1)
    vectors, labels = clusters(3000, 8, spread=2.5, seed=1)
    probabilities = scipy.special.softmax(svm.logits(machine, vectors), axis=1)
    accuracy = np.mean(probabilities.argmax(axis=1) == labels)
    assert 0.5 < accuracy < 0.9
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


def test_shards_lose_little_and_keep_a_class_of_one(monkeypatch):
    vectors, labels = clusters(600, 4, spread=2)
    vectors, labels = np.vstack([vectors, np.eye(40, dtype="f")[:1]]), np.append(labels, 4)
    new, truth = clusters(2000, 4, spread=2, seed=1)
    whole = np.mean(svm.logits(svm.fit(vectors, labels, c=100), new).argmax(axis=1) == truth)
    monkeypatch.setattr(svm, "SHARD_SIZE", 150)
    machine = svm.fit(vectors, labels, c=100)
    assert np.mean(svm.logits(machine, new).argmax(axis=1) == truth) > whole - 0.02
    assert svm.logits(machine, vectors[-1]).argmax() == 4


@pytest.mark.parametrize("labels", [[0, 1, 2], [0, 1, 1], [0, 0, 1, 1, 2]])
def test_the_smallest_sets_are_learnt(labels):
    vectors = np.eye(len(labels), dtype="f")
    logits = svm.logits(svm.fit(vectors, np.array(labels), c=100), vectors)
    assert logits.argmax(axis=1).tolist() == labels
