import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotune.papers.experiments import separate_speaker_folds, shared_speaker_folds, transfer_split
from emotune.records.errors import OptionError

LABELS = np.r_[np.arange(30) % 3, np.repeat([0, 1, 2], [100, 60, 40])]
TARGET = np.arange(230) >= 30


def test_alpha_and_eta_are_shares_of_the_whole_target():
    split = transfer_split(LABELS, TARGET, alpha=0.3, eta=0.1, seed=0)
    assert (len(split.labelled), len(split.unlabelled), len(split.scored)) == (30 + 20, 40, 100)
    np.testing.assert_array_equal(split.labelled[:30], np.arange(30))
    np.testing.assert_array_equal(np.bincount(LABELS[split.labelled[30:]]), [10, 6, 4])
    np.testing.assert_array_equal(np.bincount(LABELS[split.scored]), [50, 30, 20])


@given(st.floats(0, 0.5), st.floats(0, 1), st.integers(0, 99))
def test_the_test_half_is_fixed_and_never_seen(alpha, part, seed):
    split, full = (
        transfer_split(LABELS, TARGET, alpha, part * alpha, seed),
        transfer_split(LABELS, TARGET, 0.5, 0.5, seed),
    )
    np.testing.assert_array_equal(split.scored, full.scored)
    rows = np.r_[split.labelled, split.unlabelled, split.scored]
    assert len(set(rows)) == len(rows)


@pytest.mark.parametrize(("alpha", "eta"), [(0.6, 0), (0.1, 0.2), (0.5, -0.1), (np.nan, 0)])
def test_shares_out_of_order_are_refused(alpha, eta):
    with pytest.raises(OptionError, match="eta <= alpha"):
        transfer_split(LABELS, TARGET, alpha, eta, 0)


def test_every_clip_is_tested_once_and_seeds_differ():
    folds = shared_speaker_folds(LABELS, 0)
    assert sorted(np.concatenate([fold.scored for fold in folds])) == list(range(230))
    assert not np.array_equal(folds[0].scored, shared_speaker_folds(LABELS, 1)[0].scored)


@pytest.mark.parametrize(("count", "folds"), [(2, 2), (10, 5)])
def test_no_speaker_is_on_both_sides(count, folds):
    speakers = (np.arange(100) % count).astype(str)
    splits = separate_speaker_folds(speakers, 0)
    assert len(splits) == folds
    assert not any(set(speakers[split.labelled]) & set(speakers[split.scored]) for split in splits)
