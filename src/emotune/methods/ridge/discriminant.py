"""Linear discriminants with a ridge penalty, averaged over the views of the features."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from emotune.methods.ridge.speakers import Speakers
from emotune.methods.training_set import TrainingSet

_SPEAKER_PRIOR_CLIPS = 3
_WIDEST_VIEW = 1280


@dataclass(frozen=True)
class Penalties:
    """What is added to the covariance within classes: the identity, that of speakers, and that of degraded audio."""

    ridge: float = 1.0
    speakers: float = 0.3
    distortions: float = 0.3


class Discriminant(NamedTuple):
    """(features - centre) @ projection puts the training classes' means at `prototypes`."""

    centre: np.ndarray
    scale: np.ndarray
    projection: np.ndarray
    prototypes: np.ndarray


def fit_discriminant(data: TrainingSet, views: int, penalties: Penalties) -> Discriminant:
    """Every row is labelled, and every class has a row."""
    effects = _Effects(data)
    width = data.features.shape[1]
    edges = np.linspace(0, width, min(width, max(views, -(-width // _WIDEST_VIEW))) + 1).astype(int)
    parts = [_fit_view(data, slice(*span), effects, penalties) for span in pairwise(edges)]
    centre, scale, weights, means = (np.concatenate(part).astype(np.float64) for part in zip(*parts, strict=True))
    weights /= len(parts)
    axes = span_of(means.T @ weights)
    return Discriminant(centre, scale, weights @ axes, means.T @ weights @ axes)


def span_of(gram: np.ndarray) -> np.ndarray:
    """Weights that turn products with the centred class means into coordinates in the space that they span."""
    values, vectors = np.linalg.eigh((gram + gram.T) / 2)
    kept = values > values[-1] * 1e-5
    return vectors[:, kept] / np.sqrt(values[kept]) if kept.any() else np.zeros((len(gram), 1))


class _Effects:
    """Splits features into class, corpus and speaker effects, all estimated together.

    Plain centring would take the emotion out of a speaker who has only one, and out of a corpus with other classes.
    """

    def __init__(self, data: TrainingSet) -> None:
        self.speakers = Speakers(data.speakers, data.domains)
        corpora = np.unique(data.domains, return_inverse=True)[1]
        self.design = np.hstack([np.eye(data.n_classes)[data.labels], np.eye(corpora.max() + 1)[corpora]])
        within = self.design - self.speakers.means(self.design, _SPEAKER_PRIOR_CLIPS)[self.speakers.of_row]
        # Whatever could belong to a class or to a corpus goes to the class.
        penalty = np.diag(np.repeat([0, 1e-2], [data.n_classes, corpora.max() + 1]))
        self.solver = np.linalg.solve(within.T @ self.design + penalty, within.T).astype(np.float32)
        self.design = self.design.astype(np.float32)


def _fit_view(
    data: TrainingSet, columns: slice, effects: _Effects, penalties: Penalties
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    origin = data.features[:, columns].mean(axis=0, dtype=np.float64).astype(data.features.dtype)
    residuals = (data.features[:, columns] - origin).astype(np.float32, copy=False)
    total = residuals.std(axis=0)
    fixed = effects.solver @ residuals
    residuals -= effects.design @ fixed
    voices = effects.speakers.means(residuals, _SPEAKER_PRIOR_CLIPS)
    residuals -= voices[effects.speakers.of_row]
    centre = fixed[: data.n_classes].mean(axis=0)
    means = fixed[: data.n_classes] - centre
    # A feature that never varies, but for rounding, gets no weight.
    varies = total > 1e-6 * np.abs(origin) + 1e-30
    scale = np.where(varies, np.sqrt(residuals.var(axis=0) + means.var(axis=0) + (total / 100) ** 2), np.inf)
    residuals /= scale
    voices *= np.sqrt(effects.speakers.counts * penalties.speakers, dtype=np.float32)[:, None] / scale
    covariance = (residuals.T @ residuals + voices.T @ voices) / len(data)
    if len(data.distortions):
        moves = data.distortions[:, columns] / scale
        covariance += moves.T @ moves * (penalties.distortions / len(moves))
    covariance.flat[:: len(covariance) + 1] += penalties.ridge
    # Not SciPy's Cholesky: it brings a second BLAS, whose threads fight NumPy's.
    weights = np.linalg.solve(covariance, (means / scale).T)
    return origin + centre, np.where(varies, scale, 1), weights / scale[:, None], means.T
