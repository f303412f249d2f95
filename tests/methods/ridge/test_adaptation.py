import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from emotune.features.fingerprint import FINGERPRINT_BYTES
from emotune.methods.adapter import Adapter, Split
from emotune.methods.estimator import AdaptiveRidge
from emotune.methods.heads import NEW_CLASS
from emotune.methods.training_set import UNLABELLED, TrainingSet, one_hot
from emotune.scoring.protocols import without_labels
from tests.methods.ridge.worlds import MEANS, WIDTH, corpus, uar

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


@pytest.mark.parametrize("seed", range(4))
def test_calls_keep_their_angry_turns(seed):
    """Nine turns in ten are neutral, and two of the twelve callers have all the anger."""
    speakers = np.arange(240) // 20
    labels = np.where((speakers < 2) & (np.arange(240) % 5 < 3), 0, 2)
    calls, later = (corpus(each, labels, speakers, voices=0.4) for each in (seed + 2, seed + 20))
    head = adapt(calls).head
    for features, ids in ((calls.features, calls.speakers), (later.features, np.full(240, ""))):
        before, after = (each.probabilities(features, ids) for each in (BASE, head))
        assert roc_auc_score(labels == 0, after[:, 0]) >= roc_auc_score(labels == 0, before[:, 0]) - 0.01
        assert uar(after, labels) >= uar(before, labels) - 0.03


@pytest.mark.parametrize("seed", range(2, 5))
def test_a_target_of_one_emotion_is_left_alone(seed):
    changes = [np.diff(before_and_after(corpus(seed, np.full(240, label), voices=0.4))) for label in range(4)]
    assert np.mean(changes) >= -0.02


@pytest.mark.parametrize("seed", range(2, 5))
def test_a_base_that_is_too_sure_of_itself_leaves_a_target_of_one_emotion_alone(seed):
    sure, changes = replace(BASE, temperatures=tuple(each / 5 for each in BASE.temperatures)), []
    for label in range(4):
        target = corpus(seed, np.full(240, label), voices=0.4)
        adapter = Adapter(sure, target, np.arange(4))
        changes.append(uar(without_labels(adapter), target.labels) - uar(adapter.unadapted(), target.labels))
    assert np.mean(changes) >= -0.02


@pytest.mark.parametrize("sureness", [1, 4])
@pytest.mark.parametrize("seed", range(2, 8))
def test_a_far_displaced_target_is_put_right_however_sure_the_base_is(seed, sureness):
    base = replace(BASE, temperatures=tuple(each / sureness for each in BASE.temperatures))
    target = corpus(seed, shift=1.5)
    adapter = Adapter(base, target, np.arange(4))
    assert uar(adapter.unadapted(), target.labels) < 0.6
    assert uar(without_labels(adapter), target.labels) > 0.9


def calm_voices(seed):
    """Neutral clips of 24 speakers, each of whom sounds somewhat like one emotion."""
    speakers = np.arange(240) // 10
    target = corpus(seed, np.full(240, 2), speakers, voices=0.9)
    reach = np.random.default_rng(seed).uniform(0.4, 0.8, (24, 1))
    target.features[:] += ((MEANS[np.arange(24) % 4] - MEANS[2]) * reach)[speakers]
    return target


def test_calm_voices_that_sound_emotional_mostly_keep_their_neutral_answers():
    assert np.mean([np.diff(before_and_after(calm_voices(seed))) for seed in range(2, 8)]) >= -0.05


def neutral_shares(target, all_present=False):
    """The share that is called neutral after adapting, as chosen clips and as the segments of whole recordings."""
    base = replace(BASE, temperatures=tuple(each * 2 for each in BASE.temperatures))
    adapters = (
        Adapter(base, replace(target, conversational=each), np.arange(4), all_present=all_present) for each in (0, 1)
    )
    return [np.mean(without_labels(adapter).argmax(axis=1) == 2) for adapter in adapters]


def lively_talk(seed):
    """Neutral clips that all sound a little angry."""
    return corpus(seed, np.full(240, 2), np.arange(240) // 10, shift=1.1, voices=0.4)


@pytest.mark.parametrize("seed", range(2, 5))
def test_lively_talk_in_whole_recordings_is_called_neutral_more_often_unless_the_classes_are_named(seed):
    as_clips, as_segments = neutral_shares(lively_talk(seed))
    assert as_clips + 0.05 < as_segments < 0.75
    assert np.ptp(neutral_shares(lively_talk(seed), all_present=True)) == 0


@pytest.mark.parametrize("labels", [[0], [0, 1, 2, 3], [0, 2, 2, 2, 2]], ids=["angry", "acted", "calm enough"])
def test_other_recordings_gain_no_neutral_answers(labels):
    assert np.ptp(neutral_shares(corpus(2, np.resize(labels, 240), voices=0.3))) < 0.01


@pytest.mark.parametrize("seed", range(2, 8))
def test_ids_on_ten_more_clips_change_few_answers(seed):
    target, order = calm_voices(seed), np.random.default_rng(0).permutation(240)
    named = (replace(target, speakers=np.where(order < count, target.speakers, "")) for count in range(120, 161, 10))
    assert np.abs(np.diff([before_and_after(each)[1] for each in named])).max() < 0.05


@pytest.mark.parametrize("seed", range(2, 5))
def test_mild_and_strong_anger_are_not_split_into_neutral_and_anger(seed):
    target = corpus(seed, np.zeros(480, int), voices=0.1)
    target.features[::2] += 1.0 * (MEANS[0] - MEANS[2])
    adapter = Adapter(BASE, target.in_classes(np.array([0, 2])), np.array([0, 2]))
    assert uar(without_labels(adapter), target.labels) >= uar(adapter.unadapted(), target.labels) - 0.02


@pytest.mark.parametrize("classes", [6, 10])
def test_many_clips_of_displaced_neutral_speech_are_not_evened_out(classes):
    random = np.random.default_rng(classes)
    means, labels = random.normal(0, 0.4, (classes, WIDTH)), np.arange(4000) % classes
    noise, ids = random.normal(size=(4000, WIDTH)), np.full(4000, "")
    base = AdaptiveRidge().build(TrainingSet(means[labels] + noise, one_hot(labels, classes), 0 * labels, ids))
    features = 0.7 * means.mean(axis=0) + 0.3 * means[0] + noise
    target = TrainingSet(features, np.zeros((4000, classes)), 0 * labels - 1, ids, neutral=0)
    adapter = Adapter(base, target, np.arange(classes))
    before, after = (np.mean(each.argmax(axis=1) == 0) for each in (adapter.unadapted(), without_labels(adapter)))
    assert after >= 0.85 * before


@pytest.mark.parametrize("seed", range(2, 5))
def test_dropping_a_tenth_of_the_target_changes_few_answers(seed):
    target = corpus(seed, shift=1)
    part = target.rows(np.random.default_rng(seed).permutation(240) >= 24)
    scores = [uar(said(adapt(each), target), target.labels) for each in (target, part)]
    assert abs(scores[0] - scores[1]) <= 0.03


def test_the_order_of_the_clips_does_not_matter():
    target, order = corpus(2, shift=1), np.random.default_rng(0).permutation(240)
    shuffled = TrainingSet(target.features[order], target.targets[order], target.domains, target.speakers[order])
    found = [said(adapt(each), target) for each in (target, shuffled)]
    np.testing.assert_allclose(*found, atol=1e-3)


def test_speakers_with_one_emotion_are_not_centred():
    target = corpus(2, np.arange(320) // 20 % 4, np.arange(320) // 20)
    before, after = before_and_after(target)
    assert after >= before - 0.02


@pytest.mark.parametrize("labels", [0, 20])
def test_a_rare_class_that_the_target_lacks_becomes_unlikely_but_a_clear_case_is_found(labels):
    target, toward = replace(corpus(2, np.arange(300) % 3), rare=(3,)), MEANS[3] - MEANS[:3].mean(axis=0)
    target.features[:] += 0.3 * toward
    fit = adapt(target, range(labels), all_present=False)
    assert said(fit, target)[:, 3].mean() < BASE.probabilities(target.features, target.speakers)[:, 3].mean() / 2
    clear = target.features.mean(axis=0) + toward
    assert fit.head.probabilities(clear[None], np.array([""])).argmax() == 3


@pytest.mark.parametrize("kind", ["rare", "new"])
@pytest.mark.parametrize("seed", range(2, 5))
def test_one_stray_label_does_not_make_its_class_as_large_as_the_others(seed, kind):
    target = replace(corpus(seed, np.arange(300) % 3, shift=0.5), rare=(3,))
    labels = np.where(np.arange(300) % 4 == 0, target.labels, UNLABELLED)
    labels[1] = 3
    adapter = Adapter(BASE, target, np.array([0, 1, 2, 3 if kind == "rare" else NEW_CLASS]), all_present=False)
    assert np.mean(adapter.probabilities(adapter.fit(one_hot(labels, 4))).argmax(axis=1) == 3) < 0.04


def test_a_class_of_the_users_own_scheme_is_spread_from_one_label_among_many():
    target = corpus(2, np.arange(480) % 4)
    fit = adapt(target, [*np.flatnonzero(target.labels[:160] != 0), 0], classes=(NEW_CLASS,) * 4)
    assert np.mean(said(fit, target)[160::4].argmax(axis=1) == 0) > 0.88


def test_labels_from_speakers_who_lack_a_class_do_not_cost_it():
    target = corpus(2, np.arange(480) % 4, shift=1)
    rows = [*np.flatnonzero(target.labels[:240] != 0), 0]
    without, with_labels = (said(adapt(target, each), target)[240::4].argmax(axis=1) for each in ((), rows))
    assert np.mean(with_labels == 0) >= np.mean(without == 0) - 0.04


def test_a_rare_class_that_fills_the_target_stays():
    before, after = before_and_after(replace(corpus(2, np.full(240, 3), voices=0.4), rare=(3,)), all_present=False)
    assert after >= before - 0.02


@pytest.mark.parametrize("seed", range(2, 5))
def test_labels_of_one_class_do_not_remove_the_others(seed):
    target = corpus(seed, shift=0.5)
    without, with_labels = (before_and_after(target, rows)[1] for rows in ((), range(2, 62, 4)))
    assert with_labels >= without - 0.03


def test_labels_teach_the_mix_of_a_displaced_target():
    target = corpus(2, np.resize([2] * 12 + [0, 1, 3], 600), shift=1.5)
    shares = [np.mean(said(adapt(target, rows), target).argmax(axis=1) == 2) for rows in ((), range(0, 600, 29))]
    assert abs(shares[1] - 0.8) < abs(shares[0] - 0.8) / 2


def test_labels_are_asked_for_only_when_the_base_cannot_tell():
    target = corpus(2)
    between = MEANS[[0, 1, 3]].mean(axis=0)
    vague = replace(target, features=between + (target.features - MEANS[target.labels]) / 8)
    assert [any("Labels are needed" in note for note in adapt(each).notes) for each in (target, vague)] == [False, True]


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


def peak_bytes(work):
    tracemalloc.start()
    result = work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


def test_a_hundred_classes_stay_affordable():
    random, labels = np.random.default_rng(0), np.arange(2400) % 100
    features = (random.normal(0, 0.7, (100, 120))[labels] + random.normal(0, 1, (2400, 120))).astype(np.float32)
    data = TrainingSet(features, one_hot(labels, 100), np.zeros(2400, int), (np.arange(2400) // 400).astype(str))
    base, target = AdaptiveRidge().build(data.rows(np.arange(1600))), data.rows(np.arange(1600, 2400))
    target = replace(target, features=target.features + 0.5)

    def work():
        adapter = Adapter(base, target, np.arange(100), all_present=False)
        return adapter.probabilities(adapter.fit(target.targets * (np.arange(800) < 200)[:, None], validate=False))

    found, peak = peak_bytes(work)
    assert peak < 100e6
    assert uar(found[200:], target.labels[200:]) > 0.85


def test_suggesting_every_clip_of_a_large_target_takes_little_memory():
    count = 20_000
    adapter, nothing = Adapter(BASE, corpus(2, np.arange(count) % 4), np.arange(4)), np.zeros(count, bool)
    rows, peak = peak_bytes(lambda: adapter.suggest(nothing, ~nothing, count))
    assert sorted(rows) == list(range(count))
    assert peak < 30e6


@pytest.mark.parametrize("seed", range(2, 5))
def test_a_new_class_that_the_base_takes_for_one_of_its_own_does_not_swap_names_with_it(seed):
    target = corpus(seed, np.arange(400) % 5, voices=0.4)
    target.features[target.labels == 4] += 1.7 * MEANS[3] - MEANS[4]
    target.features[target.labels == 3] += 0.7 * (MEANS[4] - MEANS[3])
    assert uar(said(adapt(target, range(5), (0, 1, 2, 3, NEW_CLASS)), target), target.labels) > 0.85


def test_validation_changes_the_confidence_and_no_answer():
    adapter = Adapter(BASE, corpus(2, voices=1.5), np.arange(4))
    split = Split(np.arange(0, 120, 3), np.arange(0), np.arange(120, 240))
    validated, quick = (adapter.score(split, validate=validate) for validate in (True, False))
    assert (validated.argmax(axis=1) == quick.argmax(axis=1)).all()
    assert not np.allclose(validated, quick)


def test_copies_of_a_few_recordings_are_no_evidence_of_emotions():
    prints = np.random.default_rng(0).integers(256, size=(40, FINGERPRINT_BYTES), dtype=np.uint8)
    calls = corpus(3, np.where(np.arange(40) % 10 == 0, 0, 2), voices=1.0)
    calls = replace(calls, speakers=np.full(40, ""), fingerprints=prints)
    once, repeated = (said(adapt(calls.rows(np.arange(count) % 40)), calls).argmax(axis=1) for count in (40, 400))
    assert np.mean(repeated == calls.labels) >= np.mean(once == calls.labels) - 0.03
