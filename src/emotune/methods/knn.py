"""K nearest neighbours, a baseline of the DBN paper."""

from dataclasses import dataclass

import numpy as np

from emotune.methods.base import Count, CountOrNone
from emotune.methods.heads import blocks
from emotune.methods.layers import (
    Layer,
    NeighbourVote,
    running_votes,
    squared_distances,
)
from emotune.methods.staged import StagedMethod
from emotune.methods.training_set import TrainingSet
from emotune.records.runtime import Progress


@dataclass(kw_only=True, eq=False, repr=False)
class Knn(StagedMethod):
    """A vote of the nearest training clips.

    k: the number of neighbours. None takes the best from 1 to `max_k`, leaving out one training clip at a time.
    """

    k: CountOrNone = None
    max_k: Count = 20

    def classifier(self, data: TrainingSet, progress: Progress) -> tuple[Layer, ...]:
        data, weights = self.examples(data)
        ballots = data.targets * weights[:, None]
        return (NeighbourVote(data.features, ballots, int(self.k or self._best_k(data, ballots, weights))),)

    def _best_k(self, data: TrainingSet, ballots: np.ndarray, weights: np.ndarray) -> int:
        right = np.zeros(min(self.max_k, len(data) - 1))
        for block in blocks(len(data)):
            distances = squared_distances(data.features[block], data.features)
            np.fill_diagonal(distances[:, block], np.inf)
            winners = running_votes(distances, ballots, len(right)).argmax(axis=2)
            right += weights[block] @ (winners == data.labels[block, None])
        return int(right.argmax()) + 1
