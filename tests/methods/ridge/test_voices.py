from dataclasses import replace

import numpy as np
import pytest

from emotune import alerts
from emotune.methods.adapter import Adapter
from emotune.methods.estimator import AdaptiveRidge
from emotune.methods.ridge.voices import LikeVoices
from emotune.records.clips import AlertRequest
from emotune.scoring.protocols import without_labels
from tests.methods.ridge.worlds import corpus, uar

SOURCE = corpus(1, np.arange(960) % 4, np.arange(960) // 24)
BACKGROUND = corpus(9, np.full(200, 2), np.arange(200)).features
BASE = replace(AdaptiveRidge().build(replace(SOURCE, background=BACKGROUND)), log_prior=np.zeros(4))


def adapted_without_ids(base, target):
    anonymous = replace(target, speakers=np.full(len(target), ""))
    return uar(without_labels(Adapter(base, anonymous, np.arange(4))), target.labels)


def test_a_walk_ends_among_the_same_speakers_clips():
    target = corpus(2, voices=1.0)
    walk = LikeVoices(target.features @ BASE.voice_axes, np.arange(0, 240, 2))
    own = (target.speakers[:, None] == np.unique(target.speakers)).astype(float)
    assert np.sum(walk.means(own) * own, axis=1).mean() > 0.9


def test_voices_that_pass_for_emotions_are_taken_out_without_ids():
    targets = [corpus(seed, np.arange(480) % 4, voices=2.0) for seed in range(2, 8)]
    with_voices, without = (
        np.mean([adapted_without_ids(base, target) for target in targets])
        for base in (BASE, replace(BASE, voice_axes=None))
    )
    assert with_voices > without + 0.05


@pytest.mark.parametrize("kind", ["two clips each", "shared by all voices"])
@pytest.mark.parametrize("seed", range(2, 5))
def test_ids_that_tell_little_cost_little(seed, kind):
    target = corpus(seed, np.arange(480) % 4, voices=1.5)
    random = np.random.default_rng(seed)
    pairs = np.concatenate([60 * speaker + random.permutation(60) for speaker in range(8)]) // 2
    ids = pairs if kind == "two clips each" else random.integers(12, size=480)
    named = without_labels(Adapter(BASE, replace(target, speakers=ids.astype(str)), np.arange(4)))
    assert uar(named, target.labels) >= adapted_without_ids(BASE, target) - 0.02


def test_an_id_on_two_clips_leaves_the_other_voices_taken_out():
    target = corpus(2, np.arange(480) % 4, voices=1.5)
    answers = [
        without_labels(Adapter(base, replace(target, speakers=np.where(np.arange(480) < named, "a", "")), np.arange(4)))
        for base, named in ((BASE, 0), (BASE, 2), (replace(BASE, voice_axes=None), 0))
    ]
    assert np.abs(answers[1] - answers[0]).mean() < np.abs(answers[2] - answers[0]).mean() / 5


@pytest.mark.parametrize("voices", [0.6, 1.2])
@pytest.mark.parametrize("seed", range(2, 5))
def test_speakers_with_one_emotion_each_keep_it(seed, voices):
    target = corpus(seed, np.arange(320) // 20 % 4, np.arange(320) // 20, voices=voices)
    before = uar(BASE.probabilities(target.features, target.speakers), target.labels)
    assert adapted_without_ids(BASE, target) >= before - 0.02


@pytest.mark.parametrize("count", [1, 2, 5, 12])
def test_a_tiny_target_of_identical_clips_gets_probabilities(count):
    target = corpus(2, np.arange(count) % 4)
    target = replace(target, features=target.features[[0] * count], speakers=np.full(count, ""))
    np.testing.assert_allclose(without_labels(Adapter(BASE, target, np.arange(4))).sum(axis=1), 1)


def rows_of_an_alerts_models(target, monkeypatch):
    """For each model that helps to place an alert, a mask of the target's rows that it is adapted to."""
    given, adapter = [], Adapter(BASE, target, np.arange(4))

    def noting(base, rows, *arguments, **options):
        given.append(np.isin(target.features[:, 0], rows.features[:, 0]))
        return Adapter(base, rows, *arguments, **options)

    monkeypatch.setattr(alerts, "Adapter", noting)
    head = adapter.fit(target.targets).head
    alert = alerts.place_alert(AlertRequest("anger"), adapter, adapter.targets_of_rows(target.targets), head, 0)
    assert 0 < alert.threshold < 1
    return np.array(given)


@pytest.mark.parametrize("ids", [np.full(240, ""), (np.arange(240) // 10).astype(str)], ids=["none", "one a call"])
def test_an_alert_is_placed_by_models_that_never_heard_a_clips_voice(ids, monkeypatch):
    target = corpus(2, np.where(np.arange(240) % 10, 2, 0), np.arange(240) // 40, voices=1.0)
    given = rows_of_an_alerts_models(replace(target, speakers=ids), monkeypatch)
    assert (np.sum(~given, axis=0) == 1).all()
    # Folds that took no notice of voices would each hold two thirds of every speaker.
    assert given.reshape(3, 6, 40).mean(axis=2).min(axis=0).mean() < 0.05


def test_an_alert_is_placed_where_all_voices_are_the_same(monkeypatch):
    target = replace(corpus(2, np.where(np.arange(240) % 10, 2, 0)), speakers=np.full(240, ""))
    monkeypatch.setattr(alerts, "without_emotion", lambda voices, labels: 0 * voices)
    assert rows_of_an_alerts_models(target, monkeypatch).sum(axis=1).tolist() == [160] * 3


def test_few_speakers_teach_no_voices():
    assert AdaptiveRidge().build(replace(corpus(1), background=BACKGROUND)).voice_axes is None
