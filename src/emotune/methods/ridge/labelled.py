"""Correcting a model where labels disagree with it."""

from dataclasses import replace

import numpy as np

from emotune.methods.heads import softmax
from emotune.methods.ridge.components import energies_of, singular_vectors
from emotune.methods.ridge.head import class_shares
from emotune.methods.ridge.self_training import centred, pseudo_labels, self_train, spread
from emotune.methods.ridge.settings import Settings
from emotune.methods.ridge.unlabelled import Unlabelled

# About the standard deviation of one-hot targets, to which scores are scaled.
_TARGET_SIZE = 1 / 3
# The posterior is summed over multiples of the scores so far and ratios of signal to noise, under a log-normal prior.
_MULTIPLES, _RATIOS = np.geomspace(1 / 16, 4, 7), np.geomspace(0.01, 10, 7)
_LOG_PRIOR = -(np.log(_MULTIPLES)[:, None] ** 2 + np.log(_RATIOS / np.median(_RATIOS)) ** 2) / 3


def design_matrix(coordinates: np.ndarray, unlabelled: Unlabelled, settings: Settings) -> np.ndarray:
    """What labels are regressed on (clips, columns): the principal components, the scores so far, and a constant.

    The three parts have the same prior variance, and strong components get more than their share. The constant, which
    learns the mix of classes, fades where self-training has already measured the mix on all clips.
    """
    count, classes = unlabelled.scores.shape
    scores = centred(unlabelled.scores - unlabelled.scores.mean(axis=0)) / spread(unlabelled.scores)
    energies = energies_of(coordinates)
    weights = energies**settings.emphasis
    parts = (
        coordinates * (weights * np.sqrt(count / (energies @ weights**2 + 1e-9))),
        scores / np.sqrt(classes),
        np.full((count, 1), (1 - unlabelled.trust) ** 4),
    )
    return np.hstack(parts, dtype=np.float32)


def adapt_labelled(
    unlabelled: Unlabelled,
    targets: np.ndarray,
    design: np.ndarray,
    coordinates: np.ndarray,
    rare: np.ndarray,
    settings: Settings,
) -> tuple[np.ndarray, float]:
    """Correct the scores by a regression on the labels, and spread the correction by self-training.

    `targets` (clips, classes) has a zero row for each clip without a label. A `rare` class without one is left alone.
    Returns the new scores, and the share of their variance that was learned from the labels.
    """
    used = ~rare | targets.any(axis=0)
    targets, before = targets[:, used], centred(unlabelled.scores[:, used])
    counts, size = targets.sum(axis=0), before.std() or 1.0
    kept, correction = _regress(before * _TARGET_SIZE / size, targets, design, unlabelled.trust, settings)
    after = _scaled(kept + correction, size)
    learned = spread(correction) ** 2 / (spread(correction) ** 2 + spread(kept) ** 2)
    # Self-training would split a class that has most of the clips, unless the audio says that the mix is even.
    even = _evenness(pseudo_labels(after, settings).mean(axis=0)) ** 10
    enough = counts.sum() / settings.enough_labels
    weight = (unlabelled.trust + even) * min(enough, 1)
    # A new class has nothing else to go by.
    new = ~unlabelled.scores[:, used].any(axis=0)
    weight += settings.new_class_weight * counts[new].sum() / counts.sum()
    # Self-training makes classes equally large, so it leaves out a rare or new one that has under half of that share.
    # Several new classes are a scheme of the user's own, and no stray labels.
    shares = np.maximum((counts + new) / counts.sum(), class_shares(before) * ~new)
    large = ~(rare[used] | new & (new.sum() == 1)) | (shares > 0.5 / len(shares))
    start = centred(after[:, large])
    trained = _spread_labels(start, coordinates, targets[:, large], new[large].any(), settings)
    after[:, large] += min(weight, 1) * (trained - start)
    change = _scaled(after, size) - before
    if not new.any():
        # Labels tell the mix of classes well and single clips badly, so of those a share of the scores so far lasts.
        lasting = settings.lasting_share * (1 - learned**4) / (1 + (enough / 5) ** 2)
        change -= lasting * (change - change.mean(axis=0))
        change *= min(2 * enough, 1) ** 2
    scores = unlabelled.scores.copy()
    scores[:, used] += change
    return scores, learned


def _spread_labels(
    scores: np.ndarray, coordinates: np.ndarray, targets: np.ndarray, has_new_class: bool, settings: Settings
) -> np.ndarray:
    """The scores after self-training, with the labelled clips held in place."""
    freedom = settings.labelled_freedom
    freer = replace(settings, penalty=settings.penalty * freedom, start_weight=settings.start_weight / freedom)
    if not has_new_class:
        return self_train(scores, coordinates, freer, targets)[1].scores
    from scipy.optimize import linear_sum_assignment

    _, last = self_train(scores, coordinates, replace(freer, rounds=settings.new_class_rounds), targets)
    # A base scores a new class's clips as one of its own, so self-training can find both groups and swap their names.
    # Each class takes the group that its labels fall in. In a tie, a group keeps its name.
    overlap = targets.T @ last.labels + 1e-3 * np.eye(targets.shape[1])
    return last.scores[:, linear_sum_assignment(overlap, maximize=True)[1]]


def _scaled(scores: np.ndarray, size: float) -> np.ndarray:
    return scores * size / (scores.std() + 1e-12)


def _evenness(shares: np.ndarray) -> float:
    """The entropy of the classes' shares over its maximum: 1 if they are equal, and 0 if one class has all."""
    return float(-shares @ np.log(shares + 1e-12) / np.log(max(len(shares), 2)))


def _regress(
    scores: np.ndarray, targets: np.ndarray, design: np.ndarray, trust: float, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Bayesian ridge regression of the labels, with a multiple of `scores` as its prior mean.

    Returns that multiple of the scores, and the correction to it. The multiple and the penalty are averaged by their
    marginal likelihood, so labels that contradict the scores get rid of them.
    """
    rows, classes, counts = np.flatnonzero(targets.any(axis=1)), targets.shape[1], targets.sum(axis=0)
    balance = targets[rows] @ (1 / (counts + 2))
    # Until a class has labels, its most typical clips stand in. Otherwise labels of one class would remove the others.
    typical = pseudo_labels(scores - scores.mean(axis=0), settings).T ** 2
    typical /= typical.sum(axis=1, keepdims=True) + 1e-12
    # As far as the scores are trusted, those clips also make up for labels that a class lacks of its share.
    lacking = 1 / (1 + counts) + trust * np.maximum(class_shares(scores) * len(rows) - counts, 0)
    stand_in = settings.typical_weight * lacking * (scores.std(axis=0) > 1e-9)
    weights = np.sqrt(np.r_[balance / balance.mean(), stand_in], dtype=np.float32)[:, None]
    inputs = np.vstack([design[rows], typical.astype(np.float32) @ design]) * weights
    wanted = (np.vstack([targets[rows], np.eye(classes)]) - 1 / classes) * weights
    given = np.vstack([scores[rows], typical @ scores]) * weights

    energies, vectors = singular_vectors(inputs)
    # NumPy would copy all the vectors to multiply them with a wider type, which takes twenty times as long.
    wanted_along, given_along = (vectors.T @ part.astype(vectors.dtype) for part in (wanted, given))
    along = wanted_along - _MULTIPLES[:, None, None] * given_along
    fitted = 1 - 1 / (1 + _RATIOS[:, None] * energies)
    squares = np.array([np.sum((wanted - multiple * given) ** 2) for multiple in _MULTIPLES])
    misfit = squares[:, None] - np.sum(along**2, axis=2) @ fitted.T
    # The variance of the noise is integrated out, under a prior that is worth three labels.
    deviance = (len(rows) + 3) * np.log(np.maximum(misfit, 0) + 1.5) + np.log1p(_RATIOS[:, None] * energies).sum(axis=1)
    posterior = softmax((_LOG_PRIOR - (classes - 1) / 2 * deviance).ravel()).reshape(misfit.shape)

    dual = vectors @ np.einsum("me,mec->ec", posterior @ fitted / energies, along).astype(vectors.dtype)
    return posterior.sum(axis=1) @ _MULTIPLES * scores, design @ (inputs.T @ dual)
