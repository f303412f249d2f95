"""The plan that the papers' methods and their baselines share: represent the clips, then classify them."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from emotune.methods.base import Count, Positive, check_settings, check_two_classes
from emotune.methods.estimator import Estimator
from emotune.methods.heads import blocks
from emotune.methods.layers import Chain, Dense, Layer, Standardise, through
from emotune.methods.training_set import UNLABELLED, TrainingSet
from emotune.records.runtime import Progress, no_progress

_CLIPS_FOR_OWN_SCALE = 20


@dataclass(frozen=True)
class Representation:
    """The training rows in a new space, and the layers that take a new clip there."""

    layers: tuple[Layer, ...]
    data: TrainingSet

    def then(self, *layers: Layer) -> Representation:
        return Representation((*self.layers, *layers), replace(self.data, features=through(layers, self.data.features)))

    def with_rows(self, features: np.ndarray) -> Representation:
        """Other training rows in the same space."""
        return Representation(self.layers, replace(self.data, features=features))


@dataclass(kw_only=True, eq=False, repr=False)
class StagedMethod(Estimator):
    """Settings that all these methods have.

    z_limit: z-scores are cut off here, since a few functionals have very long tails.
    max_width, components: features with more than `max_width` columns are reduced to this many principal components.
    balanced: whether each class weighs the same, however many clips it has.
    target_weight: what a labelled target clip weighs beside a source clip.
    random_state: the seed. No global generator is read or changed.
    """

    z_limit: Positive = 3.0
    max_width: Count = 1024
    components: Count = 512
    balanced: bool = True
    target_weight: Positive = 10.0
    random_state: int | None = 0

    def build(self, data: TrainingSet, progress: Progress = no_progress) -> Chain:
        check_settings(self)
        return self.build_on(self.represent(data, progress), progress)

    def represent(self, data: TrainingSet, progress: Progress = no_progress) -> Representation:
        """The first stage. A method that transfers between corpora extends it."""
        layer, scores = standardise_corpora(data, self.z_limit)
        space = Representation((layer,), replace(data, features=scores))
        if scores.shape[1] <= self.max_width:
            return space
        return space.then(principal_subspace(scores, self.components, np.random.default_rng(self.random_state)))

    def build_on(self, space: Representation, progress: Progress = no_progress) -> Chain:
        """The second stage, which several classifiers can run on one representation."""
        classes = space.data.labelled_classes
        check_two_classes(len(classes))
        data = replace(space.data, features=space.data.features.astype(np.float32)).in_classes(classes)
        marks = np.bincount(classes, minlength=space.data.n_classes)
        return Chain((*space.layers, *self.classifier(data, progress)), marks)

    @abstractmethod
    def classifier(self, data: TrainingSet, progress: Progress) -> tuple[Layer, ...]:
        """Layers from the representation to the classes' log-odds. Every class has a labelled row in `data`."""

    def examples(self, data: TrainingSet) -> tuple[TrainingSet, np.ndarray]:
        """The labelled rows and their weights, which average 1."""
        data = data.rows(data.labelled)
        # Stressing target clips that are all of one class would teach that the whole target is that class.
        stressed = data.target & (len(np.unique(data.labels[data.target])) > 1)
        weights = np.where(stressed, float(self.target_weight), 1.0)
        if self.balanced:
            weights /= np.bincount(data.labels, weights)[data.labels]
        return data, weights / weights.mean()


def standardise_corpora(data: TrainingSet, limit: float) -> tuple[Standardise, np.ndarray]:
    """Z-score each corpus on its own (Liang et al., equation 4).

    Also returns the layer for new clips: the target's if there is a target, else that of all rows together.
    """
    pooled = _moments(data.features)
    for_new_clips = _layer(pooled, limit)
    scores = np.empty(data.features.shape, np.float32)
    corpora = np.maximum(data.domains, -1)
    for corpus in np.unique(corpora):
        rows = np.flatnonzero(corpora == corpus)
        trust = _trust(data.labels[rows])
        layer = _layer(trust * _moments(data.features[rows]) + (1 - trust) * pooled, limit)
        for block in blocks(len(rows)):
            scores[rows[block]] = layer(data.features[rows[block]])
        if corpus < 0:
            for_new_clips = layer
    return for_new_clips, scores


def principal_subspace(scores: np.ndarray, width: int, rng: np.random.Generator) -> Dense:
    """A projection of z-scores on to their leading components, in columns that again look like z-scores.

    A random rotation spreads the variance evenly over the columns. It changes no distance.
    """
    width = min(width, len(scores))
    _, strengths, axes = randomized_svd(scores, width, n_iter=2, random_state=int(rng.integers(2**31)))
    rotation, _ = np.linalg.qr(rng.standard_normal((width, width), np.float32))
    spread = np.sqrt(np.square(strengths).mean() / len(scores)) or 1
    return Dense((axes.T @ rotation / spread).astype(np.float32), np.zeros(width, np.float32))


def total_variance(rows: np.ndarray) -> float:
    """Half the mean squared distance between rows, or 1 if they are all the same."""
    return float(rows.var(axis=0, dtype=np.float64).sum()) or 1.0


def _trust(labels: np.ndarray) -> float:
    """How far a corpus's own statistics hold. The mean of a corpus of one emotion is that emotion, and must stay."""
    if labels[0] != UNLABELLED and (labels == labels[0]).all():
        return 0.0
    return min(1.0, (len(labels) - 1) / (_CLIPS_FOR_OWN_SCALE - 1))


def _moments(rows: np.ndarray) -> np.ndarray:
    mean = rows.mean(axis=0, dtype=np.float64)
    squares = sum(np.square(rows[block] - mean).sum(axis=0) for block in blocks(len(rows)))
    return np.stack([mean, np.sqrt(squares / len(rows))])


def _layer(moments: np.ndarray, limit: float) -> Standardise:
    mean, deviation = moments
    varies = deviation > 1e-10 * np.abs(mean)
    return Standardise(mean, np.divide(1, deviation, out=np.zeros_like(mean), where=varies), float(limit))
