"""Cross-validation and transfer, on arrays. Every result is probabilities shaped (rows, classes)."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from emotune.evaluation.splits import Folds
from emotune.methods.ridge.adaptation import NEW_CLASS, Adaptation
from emotune.methods.ridge.scorer import RidgeScorer
from emotune.methods.ridge.suggestion import choose_clips
from emotune.methods.scorer import Scorer
from emotune.methods.training_set import UNLABELLED, TrainingSet, place_among
from emotune.records.errors import CorpusError
from emotune.records.runtime import Progress

if TYPE_CHECKING:
    from emotune.methods.base import Method

SEEDS = 5


def cross_validate(method: Method, data: TrainingSet, folds: Folds, progress: Progress) -> dict[str, np.ndarray]:
    """The setting "alone" and, for a method whose model can be adapted, "enrolled"."""
    results: dict[str, np.ndarray] = {}
    splits = list(folds.splits())
    for done, (training, scored) in enumerate(splits, 1):
        scorer, taught = fit_fold(method, data, training)
        features, speakers = data.features[scored], data.speakers[scored]
        scorers = {"alone": scorer}
        if isinstance(scorer, RidgeScorer):
            resting = place_among(data.resting, taught)
            adaptation = Adaptation(scorer, features, speakers, np.arange(len(taught)), resting)
            scorers["enrolled"] = adaptation.fit(np.full(len(features), UNLABELLED)).scorer
        for setting, each in scorers.items():
            result = results.setdefault(setting, np.zeros((len(data), data.n_classes)))
            result[np.ix_(scored, taught)] = each.probabilities(features, speakers)
        progress("Folds", done, len(splits))
    return results


def fit_fold(method: Method, data: TrainingSet, training: np.ndarray) -> tuple[Scorer, np.ndarray]:
    """A scorer that has seen nothing of the other rows, not even which classes they have, and its classes."""
    seen, taught = data.rows(training & data.labelled).only_taught()
    if len(taught) < 2:
        raise CorpusError(
            "A fold leaves fewer than two classes to train on. Label more clips, so that each class has several "
            "speakers, or score a finished model with --model."
        )
    return method.build(seen), taught


class Transfer(Protocol):
    """A way from source corpora to the rows of `target`."""

    target: TrainingSet

    def alone(self) -> np.ndarray: ...

    def adapted(self, labels: np.ndarray) -> np.ndarray: ...


class BaseTransfer:
    """Adapts a finished base model."""

    def __init__(self, base: RidgeScorer, base_classes: np.ndarray, target: TrainingSet) -> None:
        self.base, self.base_classes, self.target = base, base_classes, target
        self.adaptation = Adaptation(base, target.features, target.speakers, base_classes, target.resting)

    def alone(self) -> np.ndarray:
        return in_classes(self.base.probabilities(self.target.features, self.target.speakers), self.base_classes)

    def adapted(self, labels: np.ndarray) -> np.ndarray:
        return self.adaptation.fit(labels).scorer.probabilities(self.target.features, self.target.speakers)

    def suggested(self, pool: np.ndarray, count: int) -> list[int]:
        """From a cold start, with no label seen."""
        return choose_clips(self.adaptation.design, np.zeros_like(pool), pool, count)


class RefittedTransfer:
    """Fits a method anew on the source and target rows of `data`, which share one numbering of classes."""

    def __init__(self, method: Method, data: TrainingSet) -> None:
        self.method, self.data, self.target = method, data, data.rows(data.target)

    def alone(self) -> np.ndarray:
        return self._scored(self.data.rows(~self.data.target))

    def adapted(self, labels: np.ndarray) -> np.ndarray:
        every = self.data.labels.copy()
        every[self.data.target] = labels
        return self._scored(replace(self.data, labels=every))

    def _scored(self, data: TrainingSet) -> np.ndarray:
        return self.method.build(data).probabilities(self.target.features, self.target.speakers)


def in_classes(probabilities: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The probabilities given that the class is one of `columns`. NEW_CLASS gets none."""
    chosen = np.where(columns == NEW_CLASS, 0, np.maximum(probabilities[:, columns], 1e-300))
    return chosen / chosen.sum(axis=1, keepdims=True)


def with_labels(transfer: Transfer, folds: Folds, chosen: Iterable[np.ndarray | list[int]]) -> np.ndarray:
    """Each half of the target is scored with the labels of the rows `chosen` from the other half."""
    target = transfer.target
    result = np.zeros((len(target), target.n_classes))
    for (_, scored), rows in zip(folds.halves(), chosen, strict=True):
        labels = np.full(len(target), UNLABELLED)
        labels[rows] = target.labels[rows]
        result[scored] = transfer.adapted(labels)[scored]
    return result


def pools(target: TrainingSet, folds: Folds) -> list[np.ndarray]:
    """For each half, a mask of the rows whose labels may be used."""
    return [training & target.labelled for training, _ in folds.halves()]


def random_labels(transfer: Transfer, folds: Folds, count: int | None) -> np.ndarray:
    """Shaped (seeds, rows, classes). None takes all labels, once."""
    rows = [np.flatnonzero(pool) for pool in pools(transfer.target, folds)]
    if count is None:
        return with_labels(transfer, folds, rows)[None]
    generators = map(np.random.default_rng, range(SEEDS))
    return np.stack([with_labels(transfer, folds, [g.permutation(r)[:count] for r in rows]) for g in generators])


def suggested_labels(transfer: BaseTransfer, folds: Folds, count: int) -> np.ndarray:
    """Shaped (1, rows, classes)."""
    chosen = [transfer.suggested(pool, count) for pool in pools(transfer.target, folds)]
    return with_labels(transfer, folds, chosen)[None]
