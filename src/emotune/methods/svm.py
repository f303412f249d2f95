"""A one-versus-one support vector machine, and the control of the transfer methods."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Annotated

import numpy as np
from sklearn.svm import SVC

from emotune.methods.base import Positive, one_of
from emotune.methods.layers import Dense, GaussianKernel, Layer, PairVote, through
from emotune.methods.staged import StagedMethod, total_variance
from emotune.methods.temperature import likeliest_temperature
from emotune.methods.training_set import TrainingSet
from emotune.records.runtime import Progress

_FOLDS = 3
# A whole kernel matrix from BLAS is far quicker than LIBSVM's own, until it no longer fits in memory.
_MAX_PRECOMPUTED_ROWS = 6000


@dataclass(kw_only=True, eq=False, repr=False)
class Svm(StagedMethod):
    """LIBSVM on z-scores, with probabilities scaled on held-out thirds of the training clips.

    C: the penalty on margin errors.
    kernel: "rbf" or "linear".
    gamma: the Gaussian kernel's, in units of one over the total variance.
    """

    C: Positive = 1.5
    kernel: Annotated[str, one_of("rbf", "linear")] = "rbf"
    gamma: Positive = 0.5

    def classifier(self, data: TrainingSet, progress: Progress) -> tuple[Layer, ...]:
        data, weights = self.examples(data)
        vote = PairVote(data.n_classes)
        folds = np.argsort(np.argsort(data.labels, kind="stable")) % _FOLDS
        folds[np.bincount(data.labels)[data.labels] == 1] = -1  # A class's only clip is never held out.
        scores = np.zeros((len(data), data.n_classes))
        for fold in range(_FOLDS):
            progress("Fitting the SVM", fold, _FOLDS + 1)
            held = folds == fold
            scores[held] = through((*self._margins(data.rows(~held), weights[~held]), vote), data.features[held])
        held = folds >= 0
        temperature = likeliest_temperature(scores[held], data.labels[held], weights[held]) if held.any() else 1.0
        *kernel, margins = self._margins(data, weights, 1 / temperature)
        progress("Fitting the SVM", _FOLDS + 1, _FOLDS + 1)
        return (*kernel, margins, vote)

    def _margins(self, data: TrainingSet, weights: np.ndarray, factor: float = 1.0) -> tuple[Layer, ...]:
        """Layers that give each pair's margin, times `factor`."""
        rows = data.features.astype(np.float64)
        kernel = GaussianKernel(data.features, self.gamma / total_variance(rows))
        machine = SVC(C=self.C, kernel=self.kernel, gamma=kernel.gamma, random_state=0)
        if len(rows) <= _MAX_PRECOMPUTED_ROWS:
            gram = rows @ rows.T if self.kernel == "linear" else through([kernel], rows)
            machine.set_params(kernel="precomputed").fit(gram, data.labels, sample_weight=weights)
        else:
            machine.fit(rows, data.labels, sample_weight=weights)
        if data.n_classes == 2:
            factor = -factor  # With two classes, scikit-learn turns LIBSVM's sign round.
        duals, bias = factor * _duals_by_pair(machine), factor * machine.intercept_
        support = data.features[machine.support_]
        if self.kernel == "linear":
            return (Dense(support.T @ duals, bias),)
        return replace(kernel, centres=support), Dense(duals, bias)


def _duals_by_pair(machine: SVC) -> np.ndarray:
    """Unpack LIBSVM's (classes - 1, support vectors) coefficients to (support vectors, pairs)."""
    owner = np.repeat(machine.classes_, machine.n_support_)
    packed = machine.dual_coef_
    pairs = combinations(machine.classes_, 2)
    return np.stack([packed[j - 1] * (owner == i) + packed[i] * (owner == j) for i, j in pairs], axis=1)
