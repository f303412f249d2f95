import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from emotune.scoring.metrics import Score

CLASSES = ("a", "b", "c")


def score(truth, predicted, units=None, confidence=1.0):
    probabilities = np.where(np.eye(3)[predicted], confidence, (1 - confidence) / 2)
    return Score(
        "", "", CLASSES, np.array(truth), probabilities[None], np.arange(len(truth)) if units is None else units
    )


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1))
def test_figures_are_scikit_learns(pairs):
    truth, predicted = np.array(pairs).T
    ours, present = score(truth, predicted), {"labels": np.unique(truth), "average": "macro"}
    assert ours.uar == pytest.approx(100 * metrics.recall_score(truth, predicted, **present))
    assert ours.macro_f1 == pytest.approx(100 * metrics.f1_score(truth, predicted, **present))
    assert ours.accuracy == pytest.approx(100 * metrics.accuracy_score(truth, predicted))
    np.testing.assert_array_equal(ours.confusion, metrics.confusion_matrix(truth, predicted, labels=[0, 1, 2]))


def test_the_interval_resamples_speakers_and_not_clips():
    truth, speakers = np.arange(1200) % 3, np.arange(1200) // 120
    predicted = np.where(speakers < 5, truth, (truth + 1) % 3)
    assert score(truth, predicted, speakers).interval == pytest.approx((20, 80), abs=1)
    assert score(truth, predicted).interval == pytest.approx((47.2, 52.8), abs=0.5)


def test_a_paired_interval_cancels_what_two_systems_share():
    truth, speakers = np.arange(1200) % 3, np.arange(1200) // 120
    worse = np.where(np.arange(1200) % 120 < 12 * speakers, truth, (truth + 1) % 3)
    better = np.where(np.arange(1200) % 120 >= 108, truth, worse)
    assert score(truth, better, speakers).paired_interval(score(truth, worse, speakers)) == pytest.approx((10, 10))


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    assert score([0] * 10, [0] * 6 + [1] * 4, confidence=0.85).calibration_error == pytest.approx(0.25)


def test_a_perfect_score_on_few_labels_keeps_its_doubt():
    truth = np.arange(8) % 2
    score = Score("", "", ("a", "b"), truth, np.eye(2)[truth][None], np.arange(8))
    wilson = binomtest(8, 8).proportion_ci(method="wilson")
    assert score.interval == pytest.approx((100 * wilson.low, 100), abs=0.01)
