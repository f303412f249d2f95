"""How the papers divide clips between training and testing."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedKFold

from emotune.evaluation.papers.grids import TRAINING_SHARE
from emotune.records.errors import OptionError

FOLDS = 5


@dataclass(frozen=True)
class Split:
    """Row numbers. A method is given `labelled` with labels, `unlabelled` without, and nothing of `test`."""

    labelled: np.ndarray
    unlabelled: np.ndarray
    test: np.ndarray


def shared_speaker_folds(labels: np.ndarray, seed: int) -> list[Split]:
    """Both papers' cross-validation: five random folds, here with the classes spread evenly."""
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(labels, labels)
    return [Split(train, train[:0], test) for train, test in folds]


def separate_speaker_folds(speakers: np.ndarray, seed: int) -> list[Split]:
    """Five random groups of speakers, or one for each if there are fewer."""
    folds = GroupKFold(min(FOLDS, len(set(speakers))), shuffle=True, random_state=seed).split(speakers, groups=speakers)
    return [Split(train, train[:0], test) for train, test in folds]


def transfer_split(labels: np.ndarray, target: np.ndarray, alpha: float, eta: float, seed: int) -> Split:
    """Steps 1, 2 and 6 of Liang et al. Every source row is labelled, and half of the target is the test set.

    `alpha` of the whole target may be seen, and `eta` of it, from among those clips, has labels. For one seed the test
    set is always the same, and a larger share holds all of a smaller one.
    """
    if not 0 <= eta <= alpha <= TRAINING_SHARE:
        raise OptionError(
            f"Found alpha {alpha} and eta {eta}. Both are shares of the target corpus, half of which is the test set, "
            f"so keep 0 <= eta <= alpha <= {TRAINING_SHARE}."
        )
    rows = np.flatnonzero(target)
    rows = rows[_evenly_mixed(labels[rows], np.random.default_rng(seed))]
    labelled, seen, training = (round(share * len(rows)) for share in (eta, alpha, TRAINING_SHARE))
    return Split(np.r_[np.flatnonzero(~target), rows[:labelled]], rows[labelled:seen], rows[training:])


def _evenly_mixed(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order in which every stretch holds the classes in the proportions of the whole."""
    places = np.empty(len(labels))
    for label in np.unique(labels):
        count = int((labels == label).sum())
        places[labels == label] = (rng.permutation(count) + rng.random()) / count
    return np.argsort(places)
