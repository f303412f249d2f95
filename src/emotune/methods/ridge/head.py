"""What the default method stores, before and after adaptation."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from emotune.methods.heads import Head, softmax


@dataclass(frozen=True)
class RidgeHead(Head):
    """Projects features into a small space, in which each class is a Gaussian of unit variance at its prototype.

    `offsets` has a row for each of the sorted `speakers`, whose means were estimated in adaptation, and a last row for
    everyone else. `temperatures` divide the scores of these two groups. `scale` is each feature's spread, and
    `voice_axes` take the first features to a space in which voices differ.

    A clip further from `centre` than `usual_distance`, such as a single word, gets a higher temperature in proportion.
    """

    projection: np.ndarray
    prototypes: np.ndarray
    log_prior: np.ndarray
    speakers: tuple[str, ...]
    offsets: np.ndarray
    temperatures: tuple[float, float]
    scale: np.ndarray
    centre: np.ndarray | None = None
    usual_distance: float = 1.0
    voice_axes: np.ndarray | None = None

    solver: ClassVar[str] = "emotune.methods.ridge.adaptation:RidgeAdapter"

    def probabilities(self, features: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        rows = np.array([self._row_of.get(speaker, -1) for speaker in speakers], int)
        # Once, since arithmetic with float16 is slow.
        features = features.astype(np.result_type(features, np.float32), copy=False)
        # In float64, so that the order of summation, which changes with the batch, does not show.
        points = features.astype(np.float64) @ self.projection - self.offsets[rows]
        temperatures = np.where(rows >= 0, *self.temperatures)[:, None]
        scores = closeness(points, self.prototypes) / temperatures + self.log_prior
        return softmax(scores / np.maximum(self.distances(features) / self.usual_distance, 1)[:, None])

    def distances(self, features: np.ndarray) -> np.ndarray:
        """Each row's mean squared z-score among the training clips, or zero for a head that has no centre."""
        return np.zeros(len(features)) if self.centre is None else mean_square_z(features, self.centre, self.scale)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {speaker: row for row, speaker in enumerate(self.speakers)}


def mean_square_z(features: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    z = features - centre
    z /= scale
    return np.square(z, out=z).mean(axis=1, dtype=np.float64)


def class_shares(scores: np.ndarray) -> np.ndarray:
    """The share of the rows in which each class scores highest."""
    return np.bincount(scores.argmax(axis=1), minlength=scores.shape[1]) / len(scores)


def bias_for_share(scores: np.ndarray, column: int, share: float) -> float:
    """What a `column` of the scores must gain to be the highest in at least this `share` of the rows."""
    shortfall = np.delete(scores, column, axis=1).max(axis=1) - scores[:, column]
    return max(float(np.quantile(shortfall, share)), 0) if share else 0


def closeness(points: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    """The log-likelihood of each point under each prototype's cloud, less a term that all prototypes share."""
    return points @ prototypes.T - (prototypes**2).sum(axis=1) / 2
