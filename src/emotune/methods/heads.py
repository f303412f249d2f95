"""A head is the fitted form of a method: plain arrays that turn features into probabilities with NumPy alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Protocol

import numpy as np

# In a list of class numbers, a class that the head does not have.
NEW_CLASS = -1


class Base(Protocol):
    """What adaptation starts from: a head, or source corpora on which a method is fitted anew."""

    @property
    def solver(self) -> str | None: ...

    def probabilities_among(self, features: np.ndarray, speakers: np.ndarray, classes: np.ndarray) -> np.ndarray: ...


class Head(ABC):
    """A frozen dataclass of arrays, numbers, text, other such dataclasses and tuples of these.

    That is all that a model file stores, so loading one needs neither scikit-learn nor PyTorch. A head that can be
    adapted without its training data names its `solver`, which is imported only then.
    """

    solver: ClassVar[str | None] = None

    @abstractmethod
    def probabilities(self, features: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        """Class probabilities, (clips, classes). Each row depends on its own features and speaker ("" if unknown)."""

    def probabilities_among(self, features: np.ndarray, speakers: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Probabilities, (clips, len(classes)), given that the class is one of `classes`. NEW_CLASS gets none."""
        every = np.vstack([self.probabilities(features[rows], speakers[rows]) for rows in blocks(len(features))])
        chosen = np.where(classes == NEW_CLASS, 0, np.maximum(every[:, classes], 1e-300, dtype=np.float64))
        return chosen / chosen.sum(axis=1, keepdims=True)


def softmax(scores: np.ndarray) -> np.ndarray:
    # Not SciPy's, whose import takes longer than predicting a clip.
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def blocks(count: int, size: int = 512) -> Iterator[slice]:
    """Runs of rows that are short enough to be held in double precision, or with distances to every training clip."""
    return (slice(start, start + size) for start in range(0, max(count, 1), size))
