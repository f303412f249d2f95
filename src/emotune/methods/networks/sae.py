"""Transfer with one deep sparse auto-encoder for all classes (Liang et al., section 2, steps 3 to 7)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from emotune.methods.base import WidthsOrNone, one_of
from emotune.methods.layers import Standardise
from emotune.methods.networks.autoencoder import AutoencoderMethod, principal_start, random_start
from emotune.methods.networks.dnn import Dnn
from emotune.methods.staged import Representation, total_variance
from emotune.methods.svm import Svm
from emotune.methods.training_set import TrainingSet
from emotune.records.runtime import Progress, no_progress

_TABLE_1 = (988, 768, 512, 768)
_NARROWEST = 64
_MIN_TARGET_CLIPS = 10
_NO_LIMIT = 1e9


def table_1_widths(width: int) -> tuple[int, ...]:
    """The hidden layers of Table 1, in proportion for narrower features."""
    first = min(max(width, _NARROWEST), _TABLE_1[0])
    return tuple(round(units * first / _TABLE_1[0]) for units in _TABLE_1)


@dataclass(kw_only=True, eq=False, repr=False)
class SparseTransfer(AutoencoderMethod):
    """An auto-encoder learns the target's clips without their labels, and then codes source and target alike.

    Without a target, or with fewer than ten clips of one, it learns all clips.

    sae_hidden: the units of each hidden layer, or None for Table 1. The code is the middle one, or the later of two.
    start: "principal" begins from the principal components of all training clips, "random" from random weights.
    reconstruction: what the classifier is given, the "code" or the decoder's "output".
    """

    sae_hidden: WidthsOrNone = None
    start: Annotated[str, one_of("principal", "random")] = "principal"
    reconstruction: Annotated[str, one_of("code", "output")] = "code"

    def represent(self, data: TrainingSet, progress: Progress = no_progress) -> Representation:
        space = super().represent(data, progress)
        trainer, features = self.trainer(progress), space.data.features
        hidden = self.sae_hidden or table_1_widths(features.shape[1])
        if self.start == "principal":
            layers = principal_start(trainer.tensor(features), hidden, trainer)
        else:
            layers = random_start(features.shape[1], hidden, trainer)
        learned = features[data.target] if data.target.sum() >= _MIN_TARGET_CLIPS else features
        encoder, decoder = self.train_autoencoder(layers, trainer.tensor(learned), trainer)
        coded = space.then(*encoder, *(decoder if self.reconstruction == "output" else ()))
        # Sparse activations are small. One factor gives them back the variance that the classifiers are tuned for.
        code = coded.data.features
        gain = np.full(code.shape[1], (total_variance(features) / total_variance(code)) ** 0.5)
        return coded.then(Standardise(code.mean(axis=0), gain, _NO_LIMIT))


@dataclass(kw_only=True, eq=False, repr=False)
class SaeSvm(Svm, SparseTransfer):
    """The transfer of `SparseTransfer` under an `Svm`, with the settings of both."""


@dataclass(kw_only=True, eq=False, repr=False)
class SaeDnn(Dnn, SparseTransfer):
    """The transfer of `SparseTransfer` under a `Dnn`, with the settings of both."""
