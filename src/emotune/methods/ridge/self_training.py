"""Letting the target's clips correct each other."""

from typing import NamedTuple

import numpy as np

from emotune.methods.heads import softmax
from emotune.methods.ridge.head import RARE, closeness
from emotune.methods.ridge.subspace import Subspace
from emotune.methods.training_set import UNLABELLED

_ROUNDS = 8
_AXES = 256
_PENALTY = 0.1
_MOST_WEIGHT = 0.85
_PROTOTYPE_PRIOR_CLIPS = 15
_NOISE_PRIOR_CLIPS = 20
_MIX_STEP = 0.3


class ClassGaussians(NamedTuple):
    """Class means with one shared covariance, and the classes' shares."""

    means: np.ndarray
    covariance: np.ndarray
    mix: np.ndarray

    def whitening(self) -> np.ndarray:
        return np.linalg.inv(np.linalg.cholesky(self.covariance)).T

    def scores(self, points: np.ndarray) -> np.ndarray:
        whitening = self.whitening()
        return closeness(points @ whitening, self.means @ whitening)


class Refinement(NamedTuple):
    """The refined points are `kept` * anchors + `pseudo_labels`, and `gaussians` describes them."""

    kept: float
    pseudo_labels: np.ndarray
    gaussians: ClassGaussians


def self_train(
    anchors: np.ndarray, start: ClassGaussians, labels: np.ndarray, subspace: Subspace, trust: float
) -> Refinement:
    """Self-training with soft pseudo-labels.

    Each round regresses the class posteriors on the target's whitened principal components, leaves out each clip's own
    leverage, blends the result into `anchors` (clips, axes), and refits the class Gaussians. `trust` scales all change.
    """
    count, labelled = len(anchors), labels != UNLABELLED
    whitened = subspace.coordinates[:, :_AXES] / np.sqrt(subspace.penalised_energies(_PENALTY)[:_AXES])
    leverage = np.einsum("ij,ij->i", whitened, whitened)[:, None]
    weight, gaussians, points, pseudo_labels = _MOST_WEIGHT * trust, start, anchors, np.zeros_like(anchors)
    for _ in range(_ROUNDS):
        posteriors = softmax(gaussians.scores(points) + np.log(gaussians.mix + RARE))
        posteriors[labelled] = np.eye(len(start.mix))[labels[labelled]]
        wanted = ((posteriors - posteriors.mean(axis=0)) @ start.means).astype(whitened.dtype)
        said = whitened @ (whitened.T @ wanted) - leverage * wanted
        pseudo_labels = weight * (said * anchors.std(axis=0) / (said.std(axis=0) + 1e-9) + anchors.mean(axis=0))
        points = (1 - weight) * anchors + pseudo_labels
        mass = posteriors.sum(axis=0)
        sums = posteriors.T @ points
        means = (sums + _PROTOTYPE_PRIOR_CLIPS * start.means) / (mass + _PROTOTYPE_PRIOR_CLIPS)[:, None]
        means = start.means + trust * (means - start.means)
        scatter = points.T @ points - sums.T @ means - means.T @ sums + (means.T * mass) @ means
        covariance = (scatter + _NOISE_PRIOR_CLIPS * start.covariance) / (count + _NOISE_PRIOR_CLIPS)
        gaussians = ClassGaussians(
            means,
            start.covariance + trust * (covariance - start.covariance),
            start.mix + trust * _MIX_STEP * (mass / count - start.mix),
        )
    return Refinement(1 - weight, pseudo_labels, gaussians)
