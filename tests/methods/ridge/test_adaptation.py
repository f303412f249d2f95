import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotune.methods.adapter import Adapter
from emotune.methods.heads import NEW_CLASS
from emotune.methods.ridge.estimator import AdaptiveRidge
from emotune.methods.training_set import UNLABELLED, TrainingSet, one_hot
from emotune.scoring.protocols import without_labels
from tests.methods.ridge.worlds import WIDTH, corpus, uar

BASE = AdaptiveRidge().build(corpus(1, np.arange(960) % 4, np.arange(960) // 24))


def adapt(target, labelled=(), classes=(0, 1, 2, 3), **options):
    labels = np.full(len(target), UNLABELLED)
    labels[list(labelled)] = target.labels[list(labelled)]
    target = replace(target, targets=one_hot(labels, len(classes)), neutral=2 if len(classes) > 2 else None)
    return Adapter(BASE, target, np.array(classes), **options).fit(target.targets)


def said(fit, target):
    return fit.head.probabilities(target.features, target.speakers)


def before_and_after(target, *arguments, **options):
    head = adapt(target, *arguments, **options).head
    return [uar(each.probabilities(target.features, target.speakers), target.labels) for each in (BASE, head)]


def test_displaced_targets_are_put_right_without_labels():
    """In worlds with other tails and correlations than the method assumes, too."""
    gains = []
    for seed in range(8):
        target, random = corpus(seed, shift=1), np.random.default_rng(seed)
        if seed % 2:
            target.features[:] += random.standard_t(3, (240, 4)) @ random.normal(0, 0.25, (4, WIDTH))
        gains.append(np.diff(before_and_after(target)))
    assert min(gains) > 0 and np.mean(gains) > 0.08


def test_a_mostly_neutral_target_is_seen_as_such():
    target = corpus(2, np.resize([2] * 12 + [0, 1, 3], 600), shift=0.7)
    assert np.mean(said(adapt(target), target).argmax(axis=1) == 2) == pytest.approx(0.8, abs=0.1)
    before, after = before_and_after(target)
    assert after > before


@pytest.mark.parametrize("label", range(4))
def test_a_target_of_one_emotion_is_left_alone(label):
    before, after = before_and_after(corpus(2, np.full(240, label), voices=0.4))
    assert after >= before - 0.02


def test_speakers_with_one_emotion_are_not_centred():
    target = corpus(2, np.arange(320) // 20 % 4, np.arange(320) // 20)
    assert adapt(target).head.speakers == ()
    before, after = before_and_after(target)
    assert after >= before - 0.02


def test_classes_that_the_target_lacks_are_found_out():
    target = corpus(2, np.arange(300) % 3, shift=0.5)
    assert said(adapt(target, all_present=False), target)[:, 3].mean() < 0.05


def test_fewer_classes_than_the_base():
    target = corpus(2, np.arange(200) % 2, shift=1)
    assert uar(said(adapt(target, classes=(0, 1)), target), target.labels) > 0.9


@pytest.mark.parametrize(("labels", "least"), [(5, 0.6), (50, 0.8)])
def test_a_class_that_the_base_never_saw(labels, least):
    target = corpus(2, np.arange(400) % 5)
    found = adapt(target, range(labels), (0, 1, 2, 3, NEW_CLASS)).head.probabilities(target.features, target.speakers)
    assert uar(found[labels:], target.labels[labels:]) > least


def test_labels_overrule_a_base_that_has_the_classes_the_wrong_way_round():
    target = corpus(2)
    found = adapt(target, [row for row in range(240) if row % 8 < 4], (1, 0, 2, 3))
    assert uar(said(found, target), target.labels) > 0.75


def test_a_stranger_is_scored_sensibly_and_with_less_confidence():
    head, strangers = adapt(corpus(2, shift=1)).head, corpus(3, shift=1)
    nobody = np.full(240, "")
    found, before = (each.probabilities(strangers.features, nobody) for each in (head, BASE))
    assert uar(found, strangers.labels) > uar(before, strangers.labels)
    assert head.temperatures[1] > head.temperatures[0]


def test_the_held_out_estimate_cannot_learn_labels_that_are_random():
    target = corpus(2)
    labels = np.random.default_rng(0).integers(4, size=240)
    result = Adapter(BASE, target, np.arange(4)).fit(one_hot(labels, 4))
    assert uar(result.held_out, labels) < 0.35
    assert result.held_out.max(axis=1).mean() < 0.45


@given(st.integers(1, 14), st.integers(0, 14), st.integers(1, 5), st.booleans(), st.booleans())
def test_any_tiny_target_gives_probabilities(count, labelled, speakers, identical, named):
    target = corpus(count, np.arange(count) % 4, np.arange(count) % speakers)
    if identical:
        target.features[:] = target.features[0]
    found = adapt(target, range(min(labelled, count)), all_present=named).head.probabilities(
        target.features, target.speakers
    )
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_suggestions_are_distinct_allowed_and_spread_over_classes():
    target = corpus(2)
    adaptation = Adapter(BASE, target, np.arange(4))
    labelled = np.arange(240) < 4
    rows = adaptation.suggest(labelled, ~labelled, 20)
    assert len(set(rows)) == 20
    assert min(rows) >= 4
    assert set(target.labels[rows]) == {0, 1, 2, 3}
    assert len(set(target.speakers[rows])) >= 5


def test_many_classes_stay_affordable():
    random, labels = np.random.default_rng(0), np.arange(1200) % 40
    features = (random.normal(0, 0.7, (40, 60))[labels] + random.normal(0, 1, (1200, 60))).astype(np.float32)
    data = TrainingSet(features, one_hot(labels, 40), np.zeros(1200, int), (np.arange(1200) // 200).astype(str))
    base, target = AdaptiveRidge().build(data.rows(np.arange(800))), data.rows(np.arange(800, 1200))
    tracemalloc.start()
    adaptation = Adapter(base, replace(target, features=target.features + 0.5), np.arange(40), all_present=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5e9
    assert uar(without_labels(adaptation), target.labels) > 0.85
