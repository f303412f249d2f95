import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from emotune.checks.wrong_labels import batches, left_out_scores, suspects
from emotune.records.clips import Clip


def clouds(sizes, distance):
    random = np.random.default_rng(0)
    labels = np.repeat(range(len(sizes)), sizes)
    return labels, random.normal(size=(len(labels), 40)) + distance * random.normal(size=(len(sizes), 40))[labels]


def doubted(labels, features):
    found, judged = suspects([Clip(str(row), f"c{label}") for row, label in enumerate(labels)], features)
    return {int(each.clip.path): each.likely for each in found}, judged


def test_the_closed_form_equals_refitting_without_each_clip():
    labels, features = clouds([8, 5, 4], 0.5)
    weights = np.array([0.7, 1.1, 1.4])[labels]
    scaled = (features - features.mean(axis=0)) / features.std(axis=0)
    kernel, scores = scaled @ scaled.T / 40 + 1, left_out_scores(features, labels, weights)
    for row in range(len(labels)):
        rest = np.arange(len(labels)) != row
        model = KernelRidge(kernel="precomputed").fit(kernel[rest][:, rest], np.eye(3)[labels[rest]], weights[rest])
        assert model.predict(kernel[[row]][:, rest])[0] == pytest.approx(scores[row], abs=1e-4)


def test_planted_flips_are_found_with_their_true_class():
    labels, features = clouds([60, 60, 60], 1)
    labels[[3, 70, 150]] = 1, 2, 0
    features[:, 5] = 7
    assert doubted(labels, features) == ({3: "c0", 70: "c1", 150: "c2"}, 180)


def test_a_rare_class_is_not_doubted_for_being_rare():
    found, judged = doubted(*clouds([400, 12, 2], 0.8))
    assert (found, judged) == ({}, 412)


def test_features_that_say_nothing_doubt_nothing():
    assert doubted(*clouds([100, 100, 100], 0)) == ({}, 300)


def test_batches_hold_each_clip_once_and_mix_the_classes():
    clips = [Clip(str(row), "ab"[row // 2500], f"s{row // 100}") for row in range(5000)]
    parts = batches(clips)
    assert sorted(np.concatenate(parts)) == list(range(5000))
    assert all(len(part) <= 2000 and {clips[row].label for row in part} == {"a", "b"} for part in parts)
    assert sum(len({clips[row].speaker for row in part}) for part in parts) <= 50 + len(parts) - 1
