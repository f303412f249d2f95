from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from emotune.methods.estimator import AdaptiveRidge
from emotune.methods.ridge.adaptation import SETTINGS, RidgeAdapter
from emotune.methods.ridge.head import class_shares
from emotune.methods.ridge.reordering import reordered
from tests.methods.ridge.worlds import MEANS, WIDTH, corpus

ANGER, NEUTRAL = 0, 2


def calls(seed):
    """One turn in ten is angry. That is faint to the base, but also shows in a way that it has never heard."""
    labels = np.where(np.arange(600) % 10 == 0, ANGER, NEUTRAL)
    target = corpus(seed, labels, np.arange(600) // 10, voices=0.3)
    unheard = np.random.default_rng(99).normal(0, 0.6, WIDTH)
    unheard -= MEANS.T @ np.linalg.lstsq(MEANS.T, unheard)[0]
    target.features[labels == ANGER] += unheard - 0.4 * (MEANS[ANGER] - MEANS[NEUTRAL])
    return replace(target, speakers=np.full(600, ""))


@pytest.mark.parametrize("seed", range(2, 5))
def test_mostly_neutral_calls_teach_how_their_anger_sounds_without_labels(seed):
    base = AdaptiveRidge().build(corpus(1, np.arange(960) % 4, np.arange(960) // 24))
    target, later = calls(seed), calls(seed + 20)
    head = RidgeAdapter(base, target, np.arange(4), True).fit(0 * target.targets).head
    before, after = (each.probabilities(later.features, later.speakers) for each in (base, head))
    misranked = [1 - roc_auc_score(later.labels == ANGER, each[:, ANGER]) for each in (before, after)]
    assert misranked[1] < 0.7 * misranked[0]
    assert class_shares(after)[NEUTRAL] > class_shares(before)[NEUTRAL] - 0.03


@given(st.integers(0, 1000), st.integers(2, 6), st.floats(0, 3), st.integers(0, 200))
def test_the_mix_of_the_unlabelled_clips_stays_and_trusted_scores_do_not_move(seed, classes, leaning, labelled):
    random = np.random.default_rng(seed)
    coordinates = np.linalg.qr(random.normal(size=(500, 40)))[0].astype("f") * 3
    scores = 2 * coordinates @ random.normal(size=(40, classes)) / 3 + random.normal(size=(500, classes))
    scores[:, 0] += leaning
    usual, targets = scores.mean(axis=0), np.zeros_like(scores)
    targets[:labelled, 0] = 1
    trusted, doubted = (reordered(scores, usual, targets, coordinates, doubt, SETTINGS) for doubt in (0, 1))
    np.testing.assert_allclose(trusted, scores, atol=1e-6)
    assert not np.allclose(doubted, scores, atol=0.1)
    assert class_shares(doubted[labelled:]) == pytest.approx(class_shares(scores[labelled:]), abs=0.03)
