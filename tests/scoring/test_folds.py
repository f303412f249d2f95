from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotune import Clip, make_method
from emotune.methods.adapter import held_out
from emotune.records.errors import CorpusError
from emotune.records.runtime import Runtime
from emotune.scoring.folds import make_folds
from emotune.scoring.protocols import cross_validate
from tests.methods.ridge.worlds import corpus


def folds_of(speakers, folds=None):
    return make_folds("test", [Clip(f"{n}.wav", "x", who, fold=folds and folds[n]) for n, who in enumerate(speakers)])


@given(st.lists(st.tuples(st.integers(0, 14), st.integers(0, 40)), min_size=1))
def test_no_speaker_or_recording_is_on_both_sides_and_each_clip_is_scored_once(rows):
    speakers, copies = np.array([*rows, (20, 50), (21, 51)]).T
    prints = np.random.default_rng(0).integers(256, size=(52, 64), dtype=np.uint8)[copies]
    data = replace(corpus(0, np.zeros(len(copies), int), speakers), fingerprints=prints)
    folds = folds_of(data.speakers.tolist())
    for splits in (list(folds.splits()), list(folds.halves())):
        assert sorted(np.concatenate([split.scored for split in splits])) == list(range(len(data)))
        for training, _, scored in (held_out(data, split) for split in splits):
            assert not set(speakers[training]) & set(speakers[scored])
            assert not set(copies[training]) & set(copies[scored])


def test_a_fold_column_is_honoured_in_numeric_order():
    folds = folds_of(list("abcd"), ["10", "2", "1", "2"])
    assert (folds.of_row.tolist(), folds.warning) == ([2, 1, 0, 1], None)


def test_a_training_split_is_never_scored_and_the_others_never_trained_on():
    splits = folds_of(list("abcd"), ["train", "dev", "test", "train"]).splits()
    assert [(a.tolist(), b.tolist()) for a, _, b in splits] == [
        ([0, 3], [1]),
        ([0, 3], [2]),
    ]


def test_what_flatters_a_score_is_said():
    assert "Speakers are unknown" in folds_of([None] * 8).warning
    assert "share speakers" in folds_of(list("abab"), list("1122")).warning
    assert "one speaker" in folds_of(["a"] * 8).warning


def test_segments_of_one_recording_stay_together_when_speakers_are_unknown():
    clips = [Clip(f"{n // 3}.wav", "x", start=n) for n in range(18)]
    assert (np.ptp(make_folds("test", clips).of_row.reshape(6, 3), axis=1) == 0).all()


def test_a_labelled_clip_without_a_fold_is_named():
    with pytest.raises(CorpusError, match=r"1\.wav has a label but no fold"):
        folds_of(list("abc"), ["1", None, "2"])


@pytest.mark.parametrize("method", ["ridge", "svm"])
def test_shuffling_a_folds_labels_changes_nothing_that_is_fitted_for_it(method):
    data = corpus(1)
    folds = folds_of(data.speakers.tolist())
    fold, labels = folds.of_row == 3, data.labels.copy()
    labels[fold] = np.random.default_rng(0).permutation(labels[fold])
    plain, shuffled = (
        cross_validate(make_method(method), d, folds, Runtime(jobs=2)) for d in (data, data.with_labels(labels))
    )
    for setting, found in plain.items():
        np.testing.assert_array_equal(found[fold], shuffled[setting][fold])
        assert not np.array_equal(found[~fold], shuffled[setting][~fold])


def test_folds_that_share_the_cores_give_what_they_give_one_by_one():
    data = corpus(1)
    folds = folds_of(data.speakers.tolist())
    one, three = (cross_validate(make_method("ridge"), data, folds, Runtime(jobs=jobs)) for jobs in (1, 3))
    for setting in ("alone", "enrolled"):
        np.testing.assert_allclose(one[setting], three[setting], atol=1e-4)


def test_dev_and_test_are_scored_by_one_fit_on_the_training_split(monkeypatch):
    data, method = corpus(1), make_method("svm")
    splits = np.array(["test", "train", "dev", "train"])[np.arange(len(data)) // 4 % 4]
    expected = method.build(data.rows(splits == "train")).probabilities(data.features, data.speakers)
    monkeypatch.setattr(method, "build", build := Mock(wraps=method.build))
    found = cross_validate(method, data, folds_of(data.speakers.tolist(), splits.tolist()), Runtime())["alone"]
    np.testing.assert_allclose(found[splits != "train"], expected[splits != "train"], atol=1e-6)
    assert build.call_count == 1
