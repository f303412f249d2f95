"""The plan that the papers' methods and their baselines share: represent the clips, then classify them."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from emotune.methods.base import Method
from emotune.methods.layers import Chain, Layer, through
from emotune.methods.scaling import principal_subspace, standardise_corpora
from emotune.methods.settings import Count, Positive, check_settings
from emotune.methods.training_set import TrainingSet
from emotune.records.errors import CorpusError
from emotune.records.runtime import Progress, no_progress


@dataclass(frozen=True)
class Representation:
    """The training rows in a new space, and the layers that take a new clip there."""

    layers: tuple[Layer, ...]
    data: TrainingSet

    def then(self, *layers: Layer) -> "Representation":
        return Representation((*self.layers, *layers), replace(self.data, features=through(layers, self.data.features)))

    def with_rows(self, features: np.ndarray) -> "Representation":
        """Other training rows in the same space."""
        return Representation(self.layers, replace(self.data, features=features))


@dataclass(kw_only=True, eq=False, repr=False)
class StagedMethod(Method):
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
        data, taught = replace(space.data, features=space.data.features.astype(np.float32)).only_taught()
        if len(taught) < 2:
            raise CorpusError(f"Found labels of {len(taught)} class. Label clips of at least two classes.")
        marks = np.bincount(taught, minlength=space.data.n_classes)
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
