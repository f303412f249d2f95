"""The fitted form of a method: plain arrays that predict with NumPy alone."""

from abc import ABC, abstractmethod

import numpy as np


class Scorer(ABC):
    """A frozen dataclass of arrays, numbers, text, other such dataclasses and tuples of these.

    That is all that a model file stores, so loading one needs neither scikit-learn nor PyTorch.
    """

    @abstractmethod
    def probabilities(self, features: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        """Class probabilities, (clips, classes). Each row depends on its own features and speaker ("" if unknown)."""
