import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotune.methods.ridge import subspace
from emotune.methods.ridge.adaptation import NEW_CLASS, Adaptation
from emotune.methods.ridge.estimator import AdaptiveRidge
from emotune.methods.ridge.suggestion import choose_clips
from emotune.methods.training_set import UNLABELLED, TrainingSet
from tests.methods.ridge.worlds import corpus, uar

BASE = AdaptiveRidge().build(corpus(1, np.arange(960) % 4, np.arange(960) // 24))


def adapt(target, labelled=(), classes=(0, 1, 2, 3), **options):
    labels = np.full(len(target), UNLABELLED)
    labels[list(labelled)] = target.labels[list(labelled)]
    resting = 2 if len(classes) > 2 else None
    return Adaptation(BASE, target.features, target.speakers, np.array(classes), resting, **options).fit(labels)


def before_and_after(target, *arguments, **options):
    scorer = adapt(target, *arguments, **options).scorer
    return [uar(each.probabilities(target.features, target.speakers), target.labels) for each in (BASE, scorer)]


def test_a_displaced_target_is_put_right_without_labels():
    before, after = before_and_after(corpus(2, shift=1))
    assert before < 0.8 < 0.88 < after


def test_a_mostly_neutral_target_is_seen_as_such():
    target = corpus(2, np.resize([2] * 12 + [0, 1, 3], 600), shift=0.7)
    assert adapt(target).composition.mix[2] == pytest.approx(0.8, abs=0.1)
    before, after = before_and_after(target)
    assert after > before


@pytest.mark.parametrize("label", range(4))
def test_a_target_of_one_emotion_is_left_alone(label):
    before, after = before_and_after(corpus(2, np.full(240, label), voices=0.4))
    assert after >= before - 0.02


def test_speakers_with_one_emotion_are_not_centred():
    target = corpus(2, np.arange(320) // 20 % 4, np.arange(320) // 20)
    assert adapt(target).scorer.speakers == ()
    before, after = before_and_after(target)
    assert after >= before - 0.02


def test_classes_that_the_target_lacks_are_found_out():
    target = corpus(2, np.arange(300) % 3, shift=0.5)
    assert adapt(target, all_present=False).composition.mix[3] < 0.05


def test_fewer_classes_than_the_base():
    target = corpus(2, np.arange(200) % 2, shift=1)
    assert uar(adapt(target, classes=(0, 1)).probabilities, target.labels) > 0.9


@pytest.mark.parametrize(("labels", "least"), [(5, 0.6), (50, 0.8)])
def test_a_class_that_the_base_never_saw(labels, least):
    target = corpus(2, np.arange(400) % 5)
    found = adapt(target, range(labels), (0, 1, 2, 3, NEW_CLASS)).scorer.probabilities(target.features, target.speakers)
    assert uar(found[labels:], target.labels[labels:]) > least


def test_labels_overrule_a_base_that_has_the_classes_the_wrong_way_round():
    target = corpus(2)
    found = adapt(target, [row for row in range(240) if row % 8 < 4], (1, 0, 2, 3)).probabilities
    assert uar(found, target.labels) > 0.75


@pytest.mark.parametrize("most_clips", [2048, 100])
def test_the_stored_model_says_what_the_adaptation_did(most_clips, monkeypatch):
    monkeypatch.setattr(subspace, "_MOST_CLIPS", most_clips)
    target = corpus(2, shift=1)
    result = adapt(target, range(12))
    stored = result.scorer.probabilities(target.features, target.speakers)
    assert np.mean(stored.argmax(axis=1) == result.probabilities.argmax(axis=1)) > 0.96


def test_a_stranger_is_scored_sensibly_and_with_less_confidence():
    scorer, strangers = adapt(corpus(2, shift=1)).scorer, corpus(3, shift=1)
    nobody = np.full(240, "")
    found, before = (each.probabilities(strangers.features, nobody) for each in (scorer, BASE))
    assert uar(found, strangers.labels) > uar(before, strangers.labels)
    assert scorer.sharpness[1] < scorer.sharpness[0]


def test_the_held_out_estimate_cannot_learn_labels_that_are_random():
    target = corpus(2)
    labels = np.random.default_rng(0).integers(4, size=240)
    result = Adaptation(BASE, target.features, target.speakers, np.arange(4)).fit(labels)
    assert uar(result.held_out, labels) < 0.35
    assert result.held_out.max(axis=1).mean() < 0.45


@given(st.integers(1, 14), st.integers(0, 14), st.integers(1, 5), st.booleans(), st.booleans())
def test_any_tiny_target_gives_probabilities(count, labelled, speakers, identical, named):
    target = corpus(count, np.arange(count) % 4, np.arange(count) % speakers)
    if identical:
        target.features[:] = target.features[0]
    found = adapt(target, range(min(labelled, count)), all_present=named).scorer.probabilities(
        target.features, target.speakers
    )
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_suggestions_are_distinct_allowed_and_spread_over_classes():
    target = corpus(2)
    adaptation = Adaptation(BASE, target.features, target.speakers, np.arange(4))
    labelled = np.arange(240) < 4
    rows = choose_clips(adaptation.design, labelled, ~labelled, 20)
    assert len(set(rows)) == 20
    assert min(rows) >= 4
    assert set(target.labels[rows]) == {0, 1, 2, 3}
    assert len(set(target.speakers[rows])) >= 5


def test_many_classes_stay_affordable():
    random, labels = np.random.default_rng(0), np.arange(1200) % 40
    features = (random.normal(0, 0.7, (40, 60))[labels] + random.normal(0, 1, (1200, 60))).astype(np.float32)
    data = TrainingSet(features, labels, 40, np.zeros(1200, int), (np.arange(1200) // 200).astype(str))
    base, target = AdaptiveRidge().build(data.rows(np.arange(800))), data.rows(np.arange(800, 1200))
    tracemalloc.start()
    adaptation = Adaptation(base, target.features + 0.5, target.speakers, np.arange(40), all_present=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5e9
    assert uar(adaptation.fit(np.full(400, UNLABELLED)).probabilities, target.labels) > 0.85
