"""The checked arrays that every method is fitted on."""

from dataclasses import dataclass

import numpy as np

UNLABELLED = -1


@dataclass(frozen=True)
class TrainingSet:
    """`labels` are class numbers or UNLABELLED. `speakers` are text ids, "" if unknown, and count within a domain.

    `domains` follows SKADA: one non-negative number for each source corpus, and a negative one for the target.
    """

    features: np.ndarray
    labels: np.ndarray
    n_classes: int
    domains: np.ndarray
    speakers: np.ndarray

    @property
    def labelled(self) -> np.ndarray:
        return self.labels != UNLABELLED

    @property
    def target(self) -> np.ndarray:
        return self.domains < 0

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self, index: np.ndarray) -> "TrainingSet":
        return TrainingSet(
            self.features[index], self.labels[index], self.n_classes, self.domains[index], self.speakers[index]
        )
