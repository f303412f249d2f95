"""The checked arrays that every method is fitted on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

UNLABELLED = -1


@dataclass(frozen=True)
class TrainingSet:
    """Clips as arrays, one row each.

    features: (clips, width).
    targets: (clips, classes). A row sums to 1, or is zero for an unlabelled clip.
    domains: as in SKADA, one non-negative number for each source corpus, and a negative one for the target.
    speakers: text ids, "" if unknown, which count within a domain.
    neutral: the number of the class that most real speech is in, if it is among them.
    rare: the numbers of classes that are seldom heard in real speech.
    fingerprints: (clips, bytes), by which copies of a recording are known. None if every row is a recording of its own.
    seen: whether the base model was trained on the row's recording. None if it was on none.
    distorted, distortions: some rows' numbers, and how their features move when their audio is degraded.
    background: the features of ordinary speech, which is not among the rows.
    conversational: the share of the rows that are segments of longer recordings, and not clips that someone chose.
    """

    features: np.ndarray
    targets: np.ndarray
    domains: np.ndarray
    speakers: np.ndarray
    neutral: int | None = None
    fingerprints: np.ndarray | None = None
    seen: np.ndarray | None = None
    distorted: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    distortions: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    background: np.ndarray | None = None
    rare: tuple[int, ...] = ()
    conversational: float = 0.0

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def n_classes(self) -> int:
        return self.targets.shape[1]

    @cached_property
    def labels(self) -> np.ndarray:
        """Each row's likeliest class, or UNLABELLED."""
        return labels_of(self.targets)

    @property
    def labelled(self) -> np.ndarray:
        return self.labels != UNLABELLED

    @property
    def target(self) -> np.ndarray:
        """Whether each row is in the target domain."""
        return self.domains < 0

    @cached_property
    def copies(self) -> np.ndarray:
        """A number for each row, which copies of one recording share."""
        from emotune.methods.duplicates import duplicate_groups  # It loads SciPy, which predicting does not need.

        return np.arange(len(self)) if self.fingerprints is None else duplicate_groups(self.fingerprints)

    def rows(self, index: np.ndarray) -> TrainingSet:
        """The rows that a mask or a list of numbers picks."""
        position = np.full(len(self), -1)
        position[index] = np.arange(len(position[index]))
        if len(position[index]) == len(self) and np.array_equal(position, np.arange(len(self))):
            return self  # Spares a copy of the features.
        kept = position[self.distorted] >= 0
        by_row = {name: values[index] for name in _BY_ROW if (values := getattr(self, name)) is not None}
        return replace(self, **by_row, distorted=position[self.distorted[kept]], distortions=self.distortions[kept])

    def with_labels(self, labels: np.ndarray) -> TrainingSet:
        return replace(self, targets=one_hot(labels, self.n_classes))

    def in_classes(self, classes: np.ndarray) -> TrainingSet:
        """The same rows in a new numbering: `classes` holds each new class's old number, or a negative one."""
        targets = self.targets[:, classes] * (classes >= 0)
        targets /= np.maximum(targets.sum(axis=1, keepdims=True), 1e-12)
        rare = tuple(np.flatnonzero(np.isin(classes, self.rare)).tolist())
        return replace(self, targets=targets, neutral=place_among(self.neutral, classes), rare=rare)

    @property
    def labelled_classes(self) -> np.ndarray:
        return np.unique(self.labels[self.labelled])


_BY_ROW = ("features", "targets", "domains", "speakers", "fingerprints", "seen")


def joined(*sets: TrainingSet) -> TrainingSet:
    """The rows of all the sets, which share one numbering of the classes. Only the first may have distortions."""
    fields = {name: [getattr(each, name) for each in sets] for name in _BY_ROW}
    by_row: dict[str, Any] = {
        name: None if any(part is None for part in parts) else np.concatenate(parts) for name, parts in fields.items()
    }
    conversational = sum(each.conversational * len(each) for each in sets) / max(sum(map(len, sets)), 1)
    return replace(sets[0], **by_row, conversational=conversational)


def one_hot(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Targets, (clips, classes), from class numbers or UNLABELLED."""
    return (np.asarray(labels)[:, None] == np.arange(n_classes)).astype(float)


def labels_of(targets: np.ndarray) -> np.ndarray:
    return np.where(targets.any(axis=1), targets.argmax(axis=1), UNLABELLED)


def place_among(number: int | None, kept: np.ndarray) -> int | None:
    """A class's new number once only the classes `kept` remain, or None if it is not among them."""
    return kept.tolist().index(number) if number in kept.tolist() else None
