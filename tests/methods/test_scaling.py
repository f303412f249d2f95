import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import zscore

from emotune.methods.staged import principal_subspace, standardise_corpora
from tests.methods.small_methods import accuracy, clips, small, training_set, transfer_set


def test_each_corpus_is_z_scored_alone_and_new_clips_as_the_target():
    data = transfer_set()
    layer, scores = standardise_corpora(data, limit=100)
    np.testing.assert_allclose(scores, np.r_[zscore(data.features[:60]), zscore(data.features[60:])], atol=1e-6)
    np.testing.assert_allclose(layer(data.features[60:]), scores[60:], atol=1e-6)


def test_a_corpus_for_each_emotion_keeps_the_emotions_apart():
    features, labels = clips(90)
    assert accuracy(small("svm").build(training_set(features, labels, domains=labels)), *clips(90, seed=1)) == 1


def test_a_target_of_two_clips_leans_on_the_source():
    features, labels = clips(62)
    labels[60:] = -1
    head = small("svm").build(training_set(features, labels, domains=np.repeat([0, -1], [60, 2])))
    assert accuracy(head, *clips(90, seed=1)) == 1


def test_a_column_that_never_varied_is_ignored():
    features, labels = clips(30)
    features[:, 0] = 0.1
    layer, _ = standardise_corpora(training_set(features, labels), limit=3)
    assert not layer(features + 5)[:, 0].any()


def test_the_projection_keeps_distances_and_spreads_the_variance():
    rng = np.random.default_rng(0)
    scores = zscore(rng.standard_normal((80, 40)) @ rng.standard_normal((40, 2000))).astype(np.float32)
    projected = principal_subspace(scores, 50, rng)(scores)
    np.testing.assert_allclose(pdist(projected) / pdist(scores), (50 / 2000) ** 0.5, rtol=1e-3)
    assert projected.var(axis=0).min() > 0.3
