"""What every feature set offers."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from emotune.records.runtime import Progress


class Extractor(ABC):
    """Turns 16 kHz mono float32 audio into one vector. It is called from several threads at once.

    `version` changes whenever the values do: it is part of cache keys and is stored in models. `views` is the number
    of equal, consecutive column groups that each describe the whole clip, such as an encoder's layers. `dtype`
    is the precision at which vectors are kept. `arithmetic` tells apart, in the cache alone, ways of computing one
    version that round differently. A `batched` extractor is a TorchEncoder that wants many clips at once.
    """

    name: str
    version: str
    views: int = 1
    dtype: type[np.floating] = np.float32
    arithmetic: str = ""
    batched: bool = False

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The name of each entry of the vector."""

    @cached_property
    def width(self) -> int:
        return len(self.columns)

    @abstractmethod
    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Finite float32 values, shaped (len(columns),), for audio of any length."""

    def on_cores(self, samples: np.ndarray, cores: int) -> np.ndarray:
        """The same values, sooner, when this clip has several cores to itself."""
        return self(samples)

    def prepare(self, progress: Progress) -> None:  # noqa: B027
        """Fetch or build whatever the first call would otherwise have to, without a sign of progress."""
