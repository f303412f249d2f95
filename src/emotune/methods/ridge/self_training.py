"""Letting the target's clips correct each other."""

from typing import NamedTuple

import numpy as np

from emotune.methods.ridge.scorer import RARE, closeness, softmax
from emotune.methods.ridge.subspace import Subspace
from emotune.methods.training_set import UNLABELLED

_ROUNDS = 8
_AXES = 256
_PENALTY = 0.1
_MOST_WEIGHT = 0.85
_PROTOTYPE_PRIOR_CLIPS = 15
_NOISE_PRIOR_CLIPS = 20
_MIX_STEP = 0.3


class Clouds(NamedTuple):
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
    """The refined points are `kept` * anchors + `votes`, and `clouds` describes them."""

    kept: float
    votes: np.ndarray
    clouds: Clouds


def self_train(anchors: np.ndarray, start: Clouds, labels: np.ndarray, subspace: Subspace, trust: float) -> Refinement:
    """Mix each clip's anchor with what a ridge regression on the other clips' beliefs says of it, and repeat.

    A clip has no say on itself, or it would only confirm its own errors. The strong axes are evened out, or the votes
    would follow speakers and sentences. `trust`, from 0 to 1, scales all that is changed.
    """
    count, labelled = len(anchors), labels != UNLABELLED
    whitened = subspace.coordinates[:, :_AXES] / np.sqrt(subspace.softness(_PENALTY)[:_AXES])
    own_say = np.einsum("ij,ij->i", whitened, whitened)[:, None]
    weight, clouds, points, votes = _MOST_WEIGHT * trust, start, anchors, np.zeros_like(anchors)
    for _ in range(_ROUNDS):
        beliefs = softmax(clouds.scores(points) + np.log(clouds.mix + RARE))
        beliefs[labelled] = np.eye(len(start.mix))[labels[labelled]]
        wanted = ((beliefs - beliefs.mean(axis=0)) @ start.means).astype(whitened.dtype)
        said = whitened @ (whitened.T @ wanted) - own_say * wanted
        votes = weight * (said * anchors.std(axis=0) / (said.std(axis=0) + 1e-9) + anchors.mean(axis=0))
        points = (1 - weight) * anchors + votes
        mass = beliefs.sum(axis=0)
        sums = beliefs.T @ points
        means = (sums + _PROTOTYPE_PRIOR_CLIPS * start.means) / (mass + _PROTOTYPE_PRIOR_CLIPS)[:, None]
        means = start.means + trust * (means - start.means)
        scatter = points.T @ points - sums.T @ means - means.T @ sums + (means.T * mass) @ means
        covariance = (scatter + _NOISE_PRIOR_CLIPS * start.covariance) / (count + _NOISE_PRIOR_CLIPS)
        clouds = Clouds(
            means,
            start.covariance + trust * (covariance - start.covariance),
            start.mix + trust * _MIX_STEP * (mass / count - start.mix),
        )
    return Refinement(1 - weight, votes, clouds)
