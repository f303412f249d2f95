"""The default method as a scikit-learn estimator."""

from dataclasses import dataclass

import numpy as np

from emotune.methods.base import Method
from emotune.methods.ridge.adaptation import NEW_CLASS, Adaptation
from emotune.methods.ridge.discriminant import Penalties
from emotune.methods.ridge.scorer import RidgeScorer
from emotune.methods.ridge.training import train_base
from emotune.methods.settings import Count, NonNegative, Positive, check_settings
from emotune.methods.training_set import TrainingSet
from emotune.records.errors import CorpusError
from emotune.records.runtime import Progress, no_progress


@dataclass(kw_only=True, eq=False, repr=False)
class AdaptiveRidge(Method):
    """Trains on the labelled source rows and, if there are target rows, adapts to them.

    views: the number of equal column groups that each get a discriminant, such as 7 for whisper-small's layers.
    penalty: the ridge penalty, beside a covariance of standardised features.
    speaker_penalty, distortion_penalty: how strongly to avoid directions in which speakers or degradations move clips.
    """

    views: Count = 1
    penalty: Positive = Penalties.ridge
    speaker_penalty: NonNegative = Penalties.speakers
    distortion_penalty: NonNegative = Penalties.distortions

    def build(self, data: TrainingSet, progress: Progress = no_progress) -> RidgeScorer:
        has_source = len(np.unique(data.labels[data.labelled & ~data.target])) >= 2
        base, base_classes = self.train(data.rows(~data.target) if has_source else data, progress)
        complete = NEW_CLASS not in base_classes
        if complete and not (data.target & (has_source | ~data.labelled)).any():
            return base
        target = data.rows(data.target) if data.target.any() else data
        return Adaptation(base, target.features, target.speakers, base_classes, data.resting).fit(target.labels).scorer

    def train(self, data: TrainingSet, progress: Progress = no_progress) -> tuple[RidgeScorer, np.ndarray]:
        """A base model of the classes that have labels, and each class's number in it or NEW_CLASS."""
        check_settings(self)
        labelled, taught = data.rows(data.labelled).only_taught()
        if len(taught) < 2:
            raise CorpusError(f"Found labels of {len(taught)} class. Label clips of at least two classes.")
        base_classes = np.full(data.n_classes, NEW_CLASS)
        base_classes[taught] = np.arange(len(taught))
        penalties = Penalties(self.penalty, self.speaker_penalty, self.distortion_penalty)
        return train_base(labelled, self.views, penalties, progress), base_classes
