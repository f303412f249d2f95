"""What the default method stores, before and after adaptation."""

from dataclasses import dataclass

import numpy as np

from emotune.methods.scorer import Scorer

# The share of a class that seems absent.
RARE = 1e-3
# Classes lie closer together in a new corpus than in the one on which they were measured.
REACH_FROM_ONE_CORPUS = 0.65


@dataclass(frozen=True)
class RidgeScorer(Scorer):
    """Projects features into a small space, in which each class is a round cloud of unit variance at its prototype.

    `offsets` has a row for each of the sorted `speakers`, who were heard in adaptation, and a last row for everyone
    else. `sharpness` scales the scores of these two groups. Two fields are only used to adapt: `scale` is each
    feature's spread, and `reach` the share of the prototypes' length that a new corpus can be expected to show.
    """

    projection: np.ndarray
    prototypes: np.ndarray
    log_prior: np.ndarray
    speakers: tuple[str, ...]
    offsets: np.ndarray
    sharpness: tuple[float, float]
    scale: np.ndarray
    reach: float

    def probabilities(self, features: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        row_of = {speaker: row for row, speaker in enumerate(self.speakers)}
        rows = np.array([row_of.get(speaker, -1) for speaker in speakers], int)
        # In float64, so that the order of summation, which changes with the batch, does not show.
        points = features.astype(np.float64) @ self.projection - self.offsets[rows]
        sharpness = np.where(rows >= 0, *self.sharpness)[:, None]
        return softmax(closeness(points, self.prototypes) * sharpness + self.log_prior)


def closeness(points: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    """The log-likelihood of each point under each prototype's cloud, less a term that all prototypes share."""
    return points @ prototypes.T - (prototypes**2).sum(axis=1) / 2


def softmax(scores: np.ndarray) -> np.ndarray:
    # Not SciPy's, whose import takes longer than predicting a clip.
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
