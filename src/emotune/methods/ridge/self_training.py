"""Self-training: letting the target's clips correct each other."""

import numpy as np

from emotune.methods.heads import softmax
from emotune.methods.ridge.components import Components, singular_vectors
from emotune.methods.ridge.settings import Settings

# Keeps the covariance within classes invertible, when the clips of a class coincide.
_JITTER = 0.01


def self_train(
    scores: np.ndarray, components: Components, penalty: float, settings: Settings, targets: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Better `scores` (clips, classes), with the same spread, and the soft pseudo-labels that they came from.

    Each round regresses the pseudo-labels on the principal components, and takes out each clip's own leverage, or it
    would only confirm its own errors. The result is blended into the whitened `scores`, with a weight that grows from
    round to round, and a linear discriminant on the blend gives new pseudo-labels. Rows of `targets` that are not
    zero stay as they are.
    """
    coordinates = components.coordinates
    inverse = (1 / (components.energies + penalty * len(scores))).astype(np.float32)
    leverage = np.einsum("ij,ij,j->i", coordinates, coordinates, inverse)[:, None]
    start = whitened(centred(scores))
    labels = pseudo_labels(scores - settings.first_centring * scores.mean(axis=0), settings)
    for weight in (*np.linspace(0, 1, settings.rounds + 1)[2:], 1 - settings.start_weight):
        if targets is not None:
            labels = np.where(targets.any(axis=1, keepdims=True), targets, labels)
        wanted = ((labels - labels.mean(axis=0)) @ class_means(labels, start)).astype(np.float32)
        predicted = coordinates @ (inverse[:, None] * (coordinates.T @ wanted)) - leverage * wanted
        points = (1 - weight) * start + weight * _unit_covariance(predicted)
        means = class_means(labels, points)
        within = (points.T @ points - points.T @ labels @ means) / len(points)
        directions = np.linalg.solve(within + _JITTER * np.eye(len(within)), means.T)
        refined = centred(points @ directions - np.sum(means.T * directions, axis=0) / 2)
        labels = softmax(refined)
    return refined * spread(scores) / spread(refined), labels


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


def whitened(points: np.ndarray) -> np.ndarray:
    """The points (clips, rank) on uncorrelated axes of mean 0 and variance 1."""
    return singular_vectors(points - points.mean(axis=0))[1] * np.sqrt(len(points))


def _unit_covariance(points: np.ndarray) -> np.ndarray:
    """Whiten the points without turning them (ZCA)."""
    values, vectors = np.linalg.eigh(points.T @ points / len(points))
    return points @ (vectors / np.sqrt(values + 1e-4) @ vectors.T)
