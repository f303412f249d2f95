from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

from emotune.methods.estimator import AdaptiveRidge
from emotune.methods.ridge.head import closeness
from emotune.methods.ridge.training import Penalties, fit_discriminant
from emotune.methods.training_set import joined
from tests.methods.ridge.worlds import MEANS, WIDTH, corpus, uar


@cache
def trained():
    return AdaptiveRidge().build(corpus(1))


@parametrize_with_checks([AdaptiveRidge(), AdaptiveRidge(views=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_without_penalties_it_is_linear_discriminant_analysis():
    data, new = corpus(1, speakers=np.zeros(240, int)), corpus(2)
    fit = fit_discriminant(data, 1, Penalties(1e-6, 0, 0))
    ours = closeness((new.features - fit.centre) @ fit.projection, fit.prototypes)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(data.features, data.labels).decision_function(new.features)
    np.testing.assert_allclose(ours - ours[:, :1], theirs - theirs[:, :1], atol=0.02)


def test_few_rows_are_solved_for_as_many_are():
    few = corpus(1, np.arange(20) % 4, np.arange(20) // 10)
    # Degraded copies that move nothing add rows, and leave the covariance as it is.
    many = replace(few, distorted=np.arange(100) % 20, distortions=np.zeros((100, WIDTH), np.float32))
    found, expected = (fit_discriminant(each, 1, Penalties()) for each in (few, many))
    np.testing.assert_allclose(
        found.projection @ found.prototypes.T, expected.projection @ expected.prototypes.T, atol=1e-4
    )


def test_speakers_with_one_emotion_each_still_teach():
    labels = np.arange(480) // 10 % 4
    head, new = AdaptiveRidge().build(corpus(1, labels, np.arange(480) // 10, voices=0.3)), corpus(2, voices=0.3)
    assert uar(head.probabilities(new.features, new.speakers), new.labels) > 0.88


def test_directions_that_degraded_audio_moves_are_avoided():
    data, direction = corpus(1), MEANS[0] - MEANS[1]
    moves = np.outer(np.random.default_rng(0).normal(0, 1, 100), direction * (np.arange(WIDTH) < 30)).astype(np.float32)
    plain = AdaptiveRidge().build(data)
    robust = AdaptiveRidge().build(replace(data, distorted=np.arange(100), distortions=moves))
    assert np.linalg.norm(moves @ robust.projection) < 0.7 * np.linalg.norm(moves @ plain.projection)


def ordinary_speech(seed, count=400):
    """Neutral, but its microphones vary widely along half of what tells class 0 from neutral."""
    direction = (MEANS[0] - MEANS[2]) * (np.arange(WIDTH) < 30)
    microphones = np.outer(np.random.default_rng(seed).normal(0, 2, count), direction)
    return (corpus(seed, np.full(count, 2), np.arange(count)).features + microphones).astype(np.float32)


def test_with_a_background_other_ordinary_speech_is_neutral_and_emotions_are_still_found():
    data, new, ordinary = corpus(1), corpus(2), ordinary_speech(4)
    plain, everyday = (AdaptiveRidge().build(replace(data, background=each)) for each in (None, ordinary_speech(3)))
    shares = [np.mean(head.probabilities(ordinary, np.full(400, "")).argmax(axis=1) == 2) for head in (plain, everyday)]
    assert shares[0] < 0.7 < 0.85 < shares[1]
    assert uar(everyday.probabilities(new.features, new.speakers), new.labels) > 0.7


def test_with_a_background_a_rare_class_needs_more_evidence():
    data, new = replace(corpus(1), background=ordinary_speech(3)), corpus(2)
    heads = (AdaptiveRidge().build(replace(data, rare=rare)) for rare in ((), (3,)))
    usual, rare = (head.probabilities(new.features, new.speakers) for head in heads)
    assert (rare[:, 3] / rare[:, 1] < usual[:, 3] / usual[:, 1]).all()


def test_with_a_background_a_large_corpus_counts_no_more_than_a_small_one():
    small, large = corpus(1), replace(corpus(2), domains=np.ones(240, int))
    sets = (replace(joined(small, *[large] * copies), background=ordinary_speech(3)) for copies in (1, 5))
    once, often = (fit_discriminant(each, 1, Penalties()) for each in sets)
    np.testing.assert_allclose(once.prototypes @ once.prototypes.T, often.prototypes @ often.prototypes.T, atol=0.15)


@given(st.integers(0, 100), st.floats(3, 100))
def test_a_clip_far_from_the_training_clips_keeps_its_label_and_loses_confidence(seed, distance):
    new, random = corpus(2), np.random.default_rng(seed)
    far = new.features + distance * random.standard_normal(new.features.shape)
    heads = (trained(), replace(trained(), centre=None))
    found, plain = (head.probabilities(far, new.speakers) for head in heads)
    assert (found.argmax(axis=1) == plain.argmax(axis=1)).all()
    assert found.max(axis=1).mean() < uar(found, new.labels) + 0.1 < plain.max(axis=1).mean()


def test_confidence_matches_accuracy_on_new_speakers():
    labels = np.arange(1600) % 4
    head = AdaptiveRidge().build(corpus(1, labels, np.arange(1600) // 20, voices=1.2))
    new = corpus(2, labels, np.arange(1600) // 8, voices=1.2)
    found = head.probabilities(new.features, new.speakers)
    assert uar(found, labels) < 0.9
    assert found.max(axis=1).mean() == pytest.approx(uar(found, labels), abs=0.05)


def test_constant_and_huge_columns_change_nothing():
    data, new = corpus(1), corpus(2)

    def widened(features):
        return np.hstack([features * np.r_[1e6, np.ones(WIDTH - 1)], np.full((240, 1), 0.1)], dtype=np.float32)

    plain = AdaptiveRidge().build(data).probabilities(new.features, new.speakers)
    odd = AdaptiveRidge().build(replace(data, features=widened(data.features)))
    np.testing.assert_allclose(odd.probabilities(widened(new.features), new.speakers), plain, atol=1e-3)


def test_fit_takes_domains_speakers_and_unlabelled_rows():
    source, target = corpus(1), corpus(2, shift=1)
    fitted = AdaptiveRidge().fit(
        np.vstack([source.features, target.features]),
        np.r_[source.labels, np.zeros(240, int)] - 1,
        sample_domain=np.repeat([0, -1], 240),
        speakers=np.r_[source.speakers, target.speakers],
        labelled=np.repeat([True, False], 240),
    )
    assert np.mean(fitted.predict(target.features, target.speakers) == target.labels - 1) > 0.85


@pytest.mark.parametrize(
    ("names", "unknown"), [(range(4), np.nan), (range(4), None), ("abcd", np.nan), (range(4), 0.5)]
)
def test_y_is_never_looked_at_where_a_row_is_not_labelled(names, unknown):
    data, labelled = corpus(1), np.arange(240) % 3 > 0
    y = [names[label] if known else unknown for label, known in zip(data.labels, labelled, strict=True)]
    fitted = AdaptiveRidge().fit(data.features, y, labelled=labelled)
    assert list(fitted.classes_) == list(names)
