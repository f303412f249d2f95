"""The few parts that the papers' methods and their baselines are made of, once fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from emotune.methods.heads import Head, blocks, softmax

LEAKY_SLOPE = 0.01

_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda values: values,
    "relu": lambda values: np.maximum(values, 0),
    "leaky_relu": lambda values: np.maximum(values, LEAKY_SLOPE * values),
    "sigmoid": lambda values: 0.5 + 0.5 * np.tanh(0.5 * values),  # This form cannot overflow.
}


class Layer(ABC):
    @abstractmethod
    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Map each row by itself."""


@dataclass(frozen=True, eq=False)
class Standardise(Layer):
    """Z-scores, cut off at `limit` on both sides. `gain` is one over the standard deviation."""

    mean: np.ndarray
    gain: np.ndarray
    limit: float

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return np.clip((rows - self.mean) * self.gain, -self.limit, self.limit)


@dataclass(frozen=True, eq=False)
class Dense(Layer):
    """`weights` are shaped (inputs, outputs)."""

    weights: np.ndarray
    bias: np.ndarray
    activation: str = "linear"

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return _ACTIVATIONS[self.activation](rows @ self.weights + self.bias)


@dataclass(frozen=True, eq=False)
class GaussianKernel(Layer):
    centres: np.ndarray
    gamma: float

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return np.exp(-self.gamma * squared_distances(rows, self.centres))


@dataclass(frozen=True, eq=False)
class PairVote(Layer):
    """From one margin for each pair (i < j, positive for i) to each class's worst margin.

    A class that wins all its pairs comes first, as in a count of votes, and there are no ties to break.
    """

    n_classes: int

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        first, second = np.triu_indices(self.n_classes, 1)
        margins = np.full((len(rows), self.n_classes, self.n_classes), np.inf)
        margins[:, first, second], margins[:, second, first] = rows, -rows
        return margins.min(axis=2)


@dataclass(frozen=True, eq=False)
class NeighbourVote(Layer):
    """The log of each class's votes among the `k` nearest points. `ballots` are shaped (points, classes)."""

    points: np.ndarray
    ballots: np.ndarray
    k: int

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        votes = running_votes(squared_distances(rows, self.points), self.ballots, self.k)[:, -1]
        return np.log(votes + 1 / votes.shape[1])  # One more vote, shared by all, keeps any class possible.


@dataclass(frozen=True, eq=False)
class Chain(Head):
    """Layers in turn, then a softmax over the classes marked in `trained`. The others had no labelled clip."""

    layers: tuple[Layer, ...]
    trained: np.ndarray

    def probabilities(self, features: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        scores = np.full((len(features), len(self.trained)), -np.inf)
        scores[:, self.trained > 0] = through(self.layers, features)
        return softmax(scores)


def through(layers: Iterable[Layer], rows: np.ndarray) -> np.ndarray:
    """Apply layers in double precision, so that a row's result does not depend on the rows beside it."""
    results = []
    for block in blocks(len(rows)):
        values = rows[block].astype(np.float64)
        for layer in layers:
            values = layer(values)
        results.append(values)
    return np.concatenate(results)


def squared_distances(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    points = points.astype(rows.dtype, copy=False)
    return np.maximum(np.square(rows).sum(axis=1)[:, None] + np.square(points).sum(axis=1) - 2 * rows @ points.T, 0)


def running_votes(distances: np.ndarray, ballots: np.ndarray, k: int) -> np.ndarray:
    """The votes of the 1, 2, ... k nearest points, shaped (rows, k, classes). The nearer neighbour breaks a tie."""
    k = min(k, len(ballots))
    nearest = np.argpartition(distances, range(k), axis=1)[:, :k]
    precedence = 1 + 1e-3 * 0.5 ** np.arange(k)
    return np.cumsum(ballots[nearest] * precedence[:, None], axis=1)
