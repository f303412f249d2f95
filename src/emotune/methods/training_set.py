"""The checked arrays that every method is fitted on."""

from dataclasses import dataclass, field, replace

import numpy as np

UNLABELLED = -1


def place_among(number: int | None, kept: np.ndarray) -> int | None:
    """A class's new number once only the classes `kept` remain, or None if it is not among them."""
    return kept.tolist().index(number) if number in kept.tolist() else None


@dataclass(frozen=True)
class TrainingSet:
    """`labels` are class numbers or UNLABELLED. `speakers` are text ids, "" if unknown, and count within a domain.

    `domains` follows SKADA: one non-negative number for each source corpus, and a negative one for the target.
    `distortions` hold how the features of the rows `distorted` move when their audio is degraded.
    `resting` is the class that most real speech is in, if it is among them.
    """

    features: np.ndarray
    labels: np.ndarray
    n_classes: int
    domains: np.ndarray
    speakers: np.ndarray
    distorted: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    distortions: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    resting: int | None = None

    @property
    def labelled(self) -> np.ndarray:
        return self.labels != UNLABELLED

    @property
    def target(self) -> np.ndarray:
        return self.domains < 0

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self, index: np.ndarray) -> "TrainingSet":
        position = np.full(len(self), -1)
        position[index] = np.arange(len(position[index]))
        if len(position[index]) == len(self) and np.array_equal(position, np.arange(len(self))):
            return self  # Spares a copy of the features.
        kept = position[self.distorted] >= 0
        return replace(
            self,
            features=self.features[index],
            labels=self.labels[index],
            domains=self.domains[index],
            speakers=self.speakers[index],
            distorted=position[self.distorted[kept]],
            distortions=self.distortions[kept],
        )

    def with_labels(self, labels: np.ndarray) -> "TrainingSet":
        return replace(self, labels=labels)

    def only_taught(self) -> tuple["TrainingSet", np.ndarray]:
        """The same rows, with the classes that have no label left out of the numbering, and the classes that stay."""
        taught = np.unique(self.labels[self.labelled])
        labels = np.where(self.labelled, np.searchsorted(taught, self.labels), UNLABELLED)
        resting = place_among(self.resting, taught)
        return replace(self, labels=labels, n_classes=len(taught), resting=resting), taught
