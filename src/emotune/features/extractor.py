"""What every feature set offers."""

from abc import ABC, abstractmethod

import numpy as np


class Extractor(ABC):
    """Turns 16 kHz mono float32 audio into one vector. It is called from several threads at once.

    `version` changes whenever the values do: it is part of cache keys and is stored in models. `views` is the number
    of equal, consecutive column groups that each describe the whole clip, such as an encoder's layers.
    """

    name: str
    version: str
    views: int = 1

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The name of each entry of the vector."""

    @abstractmethod
    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Finite float32 values, shaped (len(columns),), for audio of any length."""
