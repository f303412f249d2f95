"""Correlation alignment (CORAL; Sun, Feng and Saenko 2016), a standard control for transfer."""

from dataclasses import dataclass

import numpy as np

from emotune.methods.base import Positive
from emotune.methods.staged import Representation
from emotune.methods.svm import Svm
from emotune.methods.training_set import TrainingSet
from emotune.records.runtime import Progress, no_progress


@dataclass(kw_only=True, eq=False, repr=False)
class Coral(Svm):
    """Each source is whitened and given the target's covariance, under an SVM. Without a target it is that SVM.

    shrinkage: what is added to the diagonal of both covariances.
    """

    shrinkage: Positive = 1.0

    def represent(self, data: TrainingSet, progress: Progress = no_progress) -> Representation:
        space = super().represent(data, progress)
        if data.target.sum() < 2:
            return space
        rows = space.data.features.copy()
        colour = self._covariance_power(rows[data.target], 0.5)
        for corpus in np.unique(data.domains[~data.target]):
            source = rows[data.domains == corpus]
            mean = source.mean(axis=0)
            rows[data.domains == corpus] = mean + (source - mean) @ self._covariance_power(source, -0.5) @ colour
        return space.with_rows(rows)

    def _covariance_power(self, rows: np.ndarray, power: float) -> np.ndarray:
        centred = rows - rows.mean(axis=0, dtype=np.float64)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
        return (axes * (np.maximum(variances, 0) + self.shrinkage) ** power) @ axes.T
