import numpy as np
import pytest
import scipy.special
from sklearn import metrics

from repjax.data.items import Item
from repjax.tasks import classify


@pytest.mark.parametrize("seed", range(3))
def test_metrics_match_scikit_learn_over_the_readable_items(seed):
    random = np.random.default_rng(seed)
    truth, readable = np.arange(200) % 6, random.random(200) > 0.1
    logits = np.where(readable[:, None], random.normal(size=(200, 6)) + np.eye(6)[truth], np.nan)
    result = classify.Classification(
        [Item("", "", None)] * 200, list("abcdef"), logits, np.where(readable, "", "damaged")
    )
    evaluation = classify.evaluate(result, truth)
    actual, probabilities = truth[readable], scipy.special.softmax(logits[readable], axis=1)
    assert evaluation.metrics == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(actual, probabilities.argmax(axis=1)),
            "top3": metrics.top_k_accuracy_score(actual, probabilities, k=3),
            "map": metrics.average_precision_score(np.eye(6)[actual], probabilities),
        }
    )
    assert evaluation.confusion.sum(axis=1).tolist() == np.bincount(actual).tolist()
    assert set(result.label[~readable]) == {""}
