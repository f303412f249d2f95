"""A radial basis function network, a baseline of the DBN paper."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.cluster import KMeans

from emotune.methods.base import Count, Positive
from emotune.methods.layers import (
    Dense,
    GaussianKernel,
    Layer,
    through,
)
from emotune.methods.staged import StagedMethod, total_variance
from emotune.methods.temperature import likeliest_temperature
from emotune.methods.training_set import TrainingSet
from emotune.records.runtime import Progress


@dataclass(kw_only=True, eq=False, repr=False)
class RbfNetwork(StagedMethod):
    """One layer of Gaussian units, and a linear output fitted by least squares.

    units: the most units. Each training clip is a centre if there are no more than this; else k-means finds them.
    gamma: the units' precision, in units of one over the total variance.
    penalty: the ridge penalty on the output weights.
    """

    units: Count = 500
    gamma: Positive = 1.0
    penalty: Positive = 0.01

    def classifier(self, data: TrainingSet, progress: Progress) -> tuple[Layer, ...]:
        data, weights = self.examples(data)
        kernel = GaussianKernel(self._centres(data.features), self.gamma / total_variance(data.features))
        design = np.column_stack([through([kernel], data.features), np.ones(len(data))])
        weighted = design.T * weights
        solver = cho_solve(cho_factor(weighted @ design + self.penalty * np.eye(design.shape[1])), weighted)
        output = solver @ data.targets
        leverage = np.einsum("ij,ji->i", design, solver)[:, None]
        left_out = (design @ output - leverage * data.targets) / (1 - leverage)
        output /= likeliest_temperature(left_out, data.labels, weights)
        return kernel, Dense(output[:-1], output[-1])

    def _centres(self, rows: np.ndarray) -> np.ndarray:
        distinct = np.unique(rows, axis=0)
        if len(distinct) <= self.units:
            return distinct
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        return (
            KMeans(self.units, init="random", n_init=1, max_iter=20, random_state=seed).fit(distinct).cluster_centers_
        )
