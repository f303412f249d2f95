"""Temperature scaling (Guo et al. 2017): one divisor on held-out scores that makes their softmax honest.

There are two criteria. Likelihood suits a classifier that is scored on clips like its training clips. Where many labels
may be wrong or unlearnable, as on a new corpus, it is ruled by a few confident errors, so the default method makes the
mean confidence equal the accuracy.
"""

from collections.abc import Sequence

import numpy as np

from emotune.methods.heads import softmax

_TEMPERATURES = 1 / np.geomspace(0.02, 4, 60)
_MOST_ROWS = 5000
_INVERSE_TEMPERATURES = np.geomspace(0.05, 20, 27)


def likeliest_temperature(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The temperature at which the labels are likeliest, for scores shaped (clips, classes).

    As in Platt scaling, the targets are softened by one clip a class, so that a few easy clips cannot claim certainty.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    count, n_classes = scores.shape
    targets = (count * np.eye(n_classes)[labels] + 1) / (count + n_classes) * weights[:, None]

    def loss(log_factor: float) -> float:
        return -np.sum(targets * log_softmax(np.exp(log_factor) * scores, axis=1))

    return float(np.exp(-minimize_scalar(loss, bounds=(-2, 5), method="bounded").x))


def mean_confidence(scores: np.ndarray) -> float:
    """The mean probability of the likeliest class, for scores shaped (clips, classes)."""
    return float(softmax(scores).max(axis=1).mean())


def temperature_for(scores: np.ndarray, accuracy: float) -> float:
    """The temperature at which the mean confidence of `scores` (clips, classes) equals `accuracy`."""
    confidences = [mean_confidence(scores * inverse) for inverse in _INVERSE_TEMPERATURES]
    return float(1 / np.interp(accuracy, confidences, _INVERSE_TEMPERATURES))


def matching_temperature(folds: Sequence[tuple[np.ndarray, np.ndarray]], usual: float, prior_clips: float) -> float:
    """The temperature at which the mean confidence equals the accuracy. Each fold is scores and their true classes.

    The accuracy is drawn by `prior_clips` clips' worth toward what the `usual` temperature would claim, so that a few
    clips cannot decide it.
    """
    thinned = [(scores[:: len(scores) // _MOST_ROWS + 1], y[:: len(y) // _MOST_ROWS + 1]) for scores, y in folds]
    count = sum(len(labels) for _, labels in thinned)
    hits = sum(np.sum(scores.argmax(axis=1) == labels) for scores, labels in thinned)
    confidence = np.array([sum(softmax(s / t).max(axis=1).sum() for s, _ in thinned) for t in _TEMPERATURES]) / count
    wanted = (hits + prior_clips * np.interp(1 / usual, 1 / _TEMPERATURES, confidence)) / (count + prior_clips)
    # Where all temperatures fit alike, as when the scores are far apart, the usual one wins.
    misfit = np.abs(confidence - wanted) + 1e-3 * np.abs(np.log(_TEMPERATURES / usual))
    return float(_TEMPERATURES[misfit.argmin()])
