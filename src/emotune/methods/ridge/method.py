"""The default method: train a base, then adapt it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from emotune.methods.adapter import Adapter
from emotune.methods.base import Count, Method, NonNegative, Positive, check_settings, check_two_classes
from emotune.methods.heads import NEW_CLASS, Head
from emotune.methods.ridge.training import Penalties, train_base
from emotune.methods.training_set import TrainingSet
from emotune.records.runtime import Progress, no_progress


@dataclass(kw_only=True, eq=False, repr=False)
class Ridge(Method):
    """Trains on the labelled source rows and, if there are target rows, adapts to them.

    views: the number of equal column groups that each get a discriminant, such as 7 for whisper-small's layers.
    penalty: the ridge penalty, beside a covariance of standardised features.
    speaker_penalty, distortion_penalty: how strongly to avoid directions in which speakers or degradations move clips.
    """

    views: Count = 1
    penalty: Positive = Penalties.ridge
    speaker_penalty: NonNegative = Penalties.speakers
    distortion_penalty: NonNegative = Penalties.distortions

    adaptable: ClassVar[bool] = True
    uses_distortions: ClassVar[bool] = True

    def build(self, data: TrainingSet, progress: Progress = no_progress) -> Head:
        check_settings(self)
        has_source = len(np.unique(data.labels[data.labelled & ~data.target])) >= 2
        source = data.rows(data.labelled & ~data.target if has_source else data.labelled)
        classes = source.labelled_classes
        check_two_classes(len(classes))
        penalties = Penalties(self.penalty, self.speaker_penalty, self.distortion_penalty)
        base = train_base(source.in_classes(classes), self.views, penalties, progress)
        if len(classes) == data.n_classes and not (data.target & (has_source | ~data.labelled)).any():
            return base
        base_classes = np.full(data.n_classes, NEW_CLASS)
        base_classes[classes] = np.arange(len(classes))
        target = data.rows(data.target) if data.target.any() else data
        return Adapter(base, target, base_classes).fit(target.targets).head
