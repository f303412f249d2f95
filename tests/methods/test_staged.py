"""What the papers' methods and their baselines all promise."""

from dataclasses import fields, is_dataclass

import numpy as np
import pytest
import sklearn
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from emotune.methods.catalog import HEAD_PARTS
from emotune.methods.layers import through
from emotune.methods.training_set import UNLABELLED
from emotune.records.errors import CorpusError, OptionError
from tests.methods.small_methods import (
    NAMES,
    accuracy,
    clips,
    elsewhere,
    probabilities,
    small,
    training_set,
    transfer_set,
)

every_method = pytest.mark.parametrize("name", NAMES)


@every_method
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_passes_the_estimator_checks(name, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        results = check_estimator(small(name))
    assert sum(result["status"] == "passed" for result in results) > 40


def test_domains_are_routed_through_cross_validation():
    (source, labels), (target, _) = clips(60), clips(60, seed=1)
    features, domains = np.r_[source, elsewhere(target)], np.repeat([0, -1], 60)
    folds = [(np.arange(90), np.arange(90, 120))]
    told = {"sample_domain": domains, "labelled": domains == 0}
    with sklearn.config_context(enable_metadata_routing=True):
        method = small("coral").set_fit_request(sample_domain=True, labelled=True)
        assert cross_val_score(method, features, np.r_[labels, labels], cv=folds, params=told)[0] > 0.9


@every_method
@pytest.mark.parametrize("labelled", [0, 1, 12, 60])
def test_transfers_to_a_target_on_another_scale(name, labelled):
    features, labels = clips(90, seed=3)
    assert accuracy(small(name).build(transfer_set(labelled)), elsewhere(features), labels) > 0.9


@every_method
def test_learns_a_target_without_a_source(name):
    data = transfer_set(labelled=15)
    features, labels = clips(90, seed=3)
    assert accuracy(small(name).build(data.rows(data.target)), elsewhere(features), labels) > 0.9


@every_method
def test_target_labels_outweigh_a_source_that_disagrees(name):
    data = transfer_set(labelled=30)
    data = data.with_labels(np.where(data.target, data.labels, (data.labels + 1) % 3))
    features, labels = clips(90, seed=3)
    assert accuracy(small(name).build(data), elsewhere(features), labels) > 0.8


def test_target_labels_of_one_class_are_not_stressed():
    _, weights = small("svm", balanced=False).examples(transfer_set(labelled=1))
    np.testing.assert_allclose(weights, 1)


def test_each_class_weighs_the_same():
    features, _ = clips(40)
    data, weights = small("svm").examples(training_set(features, np.repeat([0, 1], [30, 10])))
    np.testing.assert_allclose(np.bincount(data.labels, weights), [20, 20])


@every_method
def test_wide_features_make_a_small_model(name):
    head = small(name).build(training_set(*clips(30, width=15_000, apart=1)))
    assert accuracy(head, *clips(30, width=15_000, apart=1, seed=1)) > 0.9
    assert through(head.layers[:2], np.zeros((1, 15_000))).shape == (1, 30)


@every_method
def test_a_class_without_labels_is_never_predicted(name):
    features, labels = clips(60)
    head = small(name).build(training_set(features, np.where(labels == 1, UNLABELLED, labels)))
    found = probabilities(head, features)
    assert not found[:, 1].any()
    np.testing.assert_array_equal(found.argmax(axis=1)[labels != 1], labels[labels != 1])


@every_method
@pytest.mark.parametrize("features", [np.ones((2, 5)), np.ones((9, 2000)), np.eye(2), np.eye(3) * 1e30])
def test_tiny_constant_or_huge_features_give_probabilities(name, features):
    head = small(name).build(training_set(features.astype(np.float32), np.arange(len(features)) % 2))
    np.testing.assert_allclose(probabilities(head, np.r_[features, -features]).sum(axis=1), 1)


@every_method
def test_the_scorer_is_plain_data_that_a_model_file_may_name(name):
    def leaves(value):
        if is_dataclass(value):
            assert HEAD_PARTS[type(value).__name__] == type(value).__module__
            value = tuple(getattr(value, field.name) for field in fields(value))
        return [leaf for part in value for leaf in leaves(part)] if isinstance(value, tuple) else [value]

    for leaf in leaves(small(name).build(transfer_set(labelled=12))):
        assert type(leaf) in (int, float, str) or (type(leaf) is np.ndarray and leaf.dtype.kind in "fiu")
        assert type(leaf) is str or np.isfinite(leaf).all()


def test_one_class_is_refused():
    with pytest.raises(CorpusError, match="at least two classes"):
        small("svm").build(training_set(np.eye(3), np.array([1, 1, UNLABELLED])))


@pytest.mark.parametrize(
    "setting", [{"C": 0}, {"C": "big"}, {"kernel": "poly"}, {"components": 2.5}, {"gamma": np.nan}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(OptionError, match=f"Svm has {next(iter(setting))}=.* Give "):
        small("svm", **setting).fit(*clips(9))
