"""The classifiers without a network, against scikit-learn's and against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import zscore
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from emotune.methods import svm
from emotune.methods.coral import Coral
from emotune.methods.knn import Knn
from emotune.methods.layers import PairVote, through
from emotune.methods.rbf import RbfNetwork
from emotune.methods.svm import Svm
from tests.methods.small_methods import clips, training_set

PLAIN = {"z_limit": 100, "balanced": False}


def overlapping(count, classes=3, seed=0):
    features, labels = clips(count, classes=classes, seed=seed, apart=0.4)
    return zscore(features), labels


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("precomputed_rows", [0, 1000])
def test_svm_margins_are_libsvms(classes, kernel, precomputed_rows, monkeypatch):
    monkeypatch.setattr(svm, "_MAX_PRECOMPUTED_ROWS", precomputed_rows)
    (features, labels), (new, _) = overlapping(80, classes), overlapping(50, classes, seed=1)
    ours = through(Svm(kernel=kernel, **PLAIN).fit(features, labels).head_.layers[:-1], new)
    reference = SVC(C=1.5, kernel=kernel, gamma=0.5 / 12, decision_function_shape="ovo").fit(features, labels)
    margins = reference.decision_function(new).reshape(ours.shape) * (-1 if classes == 2 else 1)
    np.testing.assert_allclose(ours / np.abs(ours).mean(), margins / np.abs(margins).mean(), atol=0.01)


@given(arrays(float, (1, 10), elements=st.floats(0.01, 9) | st.floats(-9, -0.01)), st.integers(0, 4))
def test_a_class_that_wins_all_its_pairs_wins_the_vote(margins, winner):
    first, second = np.triu_indices(5, 1)
    margins = np.where(first == winner, np.abs(margins), np.where(second == winner, -np.abs(margins), margins))
    assert PairVote(5)(margins).argmax() == winner


@pytest.mark.parametrize("method", [Svm(), RbfNetwork(units=60)])
def test_confidence_is_close_to_accuracy(method):
    new, labels = overlapping(2000, seed=1)
    found = method.fit(*overlapping(300)).predict_proba(new)
    assert found.max(axis=1).mean() == pytest.approx(np.mean(found.argmax(axis=1) == labels), abs=0.1)


def test_knn_agrees_with_scikit_learn():
    (features, labels), (new, _) = overlapping(80, 2), overlapping(600, 2, seed=1)
    reference = KNeighborsClassifier(5).fit(features, labels)
    np.testing.assert_array_equal(Knn(k=5, **PLAIN).fit(features, labels).predict(new), reference.predict(new))


def test_knn_takes_the_k_that_is_best_with_one_clip_left_out():
    features, labels = overlapping(40, 2, seed=3)
    odd = [1, 3, 5, 7]  # With two classes, an even K votes as the one below it.
    scores = [cross_val_score(KNeighborsClassifier(k), features, labels, cv=LeaveOneOut()).mean() for k in odd]
    assert Knn(max_k=7, **PLAIN).fit(features, labels).head_.layers[-1].k == odd[np.argmax(scores)] > 1


def test_the_rbf_network_is_least_squares_on_gaussian_units():
    (features, labels), (new, _) = overlapping(60), overlapping(200, seed=1)

    def units(rows):
        return np.c_[rbf_kernel(rows, features, gamma=1 / 12), np.ones(len(rows))]

    reference = Ridge(0.01, fit_intercept=False).fit(units(features), np.eye(3)[labels]).predict(units(new))
    np.testing.assert_array_equal(RbfNetwork(**PLAIN).fit(features, labels).predict(new), reference.argmax(axis=1))


def test_coral_gives_each_source_the_targets_covariance():
    rng = np.random.default_rng(0)
    features = np.concatenate([rng.standard_normal((200, 4)) @ rng.standard_normal((4, 4)) for _ in range(3)])
    data = training_set(features, np.arange(600) % 2, np.repeat([0, 1, -1], 200))
    *sources, target = np.split(Coral(shrinkage=1e-9, **PLAIN).represent(data).data.features, 3)
    np.testing.assert_allclose(target, zscore(features[400:]), atol=1e-5)
    for source in sources:
        np.testing.assert_allclose(np.cov(source.T), np.cov(target.T), atol=1e-3)
