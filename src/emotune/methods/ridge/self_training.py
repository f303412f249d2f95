"""Self-training: letting the target's clips correct each other."""

from typing import NamedTuple

import numpy as np

from emotune.methods.heads import softmax
from emotune.methods.ridge.components import energies_of
from emotune.methods.ridge.settings import Settings

# Keeps the covariance within classes invertible, when the clips of a class coincide.
_JITTER = 0.01


class Round(NamedTuple):
    """Scores, with the spread of the first ones, and the soft pseudo-labels that go with them: (clips, classes)."""

    scores: np.ndarray
    labels: np.ndarray


def self_train(
    scores: np.ndarray, coordinates: np.ndarray, settings: Settings, targets: np.ndarray | None = None
) -> tuple[Round, Round]:
    """Better `scores` (clips, classes): after the early rounds, and after the last.

    Each round regresses the pseudo-labels on the `coordinates` of the principal components, and takes out each clip's
    own leverage, or it would only confirm its own errors. What the other clips so say of it is added to its first
    score, as a second piece of evidence. So clear emotions overrule a doubtful base, and faint ones cannot drift far
    from it. Rows of `targets` that are not zero stay as they are.
    """
    inverse = (1 / (energies_of(coordinates) + settings.penalty)).astype(np.float32)[:, None]
    leverage = np.einsum("ij,ij,jk->ik", coordinates, coordinates, inverse)
    start = _unshifted(scores, settings)
    labels = pseudo_labels(start, settings)
    found = []
    for done in range(1, max(settings.rounds, settings.early_rounds) + 1):
        if targets is not None:
            labels = np.where(targets.any(axis=1, keepdims=True), targets, labels)
        wanted = (labels - labels.mean(axis=0)).astype(np.float32)
        predicted = coordinates @ (inverse * (coordinates.T @ wanted)) - leverage * wanted
        refined = settings.start_weight * start + settings.neighbour_weight * _discriminant(predicted, labels)
        labels = softmax(refined)
        if done in (settings.early_rounds, settings.rounds):
            found.append(Round(refined * spread(scores) / spread(refined), labels))
    return found[0], found[-1]


def _unshifted(scores: np.ndarray, settings: Settings) -> np.ndarray:
    """The scores less their mean, which is taken for a shift of the audio and not for the mix of classes.

    That favours classes that lie far out, so a sure base's boundaries are put back halfway between the classes. It is
    also scaled down, or it would drown what many other clips say, and only agree with itself.
    """
    sureness = max(spread(scores) / settings.sure_spread, 1)
    scores = centred(scores - scores.mean(axis=0))
    reach = np.diag(class_means(pseudo_labels(scores, settings), scores))
    return centred(scores - (1 - 1 / sureness) * reach / 2) / sureness ** (1 / (1 + settings.sure_clips / len(scores)))


def _discriminant(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The scores of a linear discriminant between the classes of the soft `labels`, taken to be equally likely."""
    points = points / (points.std(dtype=np.float64) + 1e-9)
    means = class_means(labels, points)
    within = (points.T @ points - points.T @ labels @ means) / len(points)
    directions = np.linalg.solve(within + _JITTER * np.eye(len(within)), means.T)
    return centred(points @ directions - np.sum(means.T * directions, axis=0) / 2)


def pseudo_labels(scores: np.ndarray, settings: Settings) -> np.ndarray:
    """Soft labels (clips, classes) that do not depend on the scale of the scores, which a new corpus changes."""
    return softmax(scores / spread(scores) / settings.first_temperature)


def centred(scores: np.ndarray) -> np.ndarray:
    """The scores less each row's mean, which gives the same probabilities."""
    return scores - scores.mean(axis=1, keepdims=True)


def spread(scores: np.ndarray) -> float:
    """How much the scores vary from clip to clip, as a standard deviation that is never zero."""
    return float(np.sqrt(centred(scores).var(axis=0).mean())) + 1e-9


def class_means(labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The mean point (classes, axes) of each class of the soft `labels`."""
    return labels.T @ points / (labels.sum(axis=0)[:, None] + 1e-9)
