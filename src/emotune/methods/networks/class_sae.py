"""Transfer with a small sparse auto-encoder for each class (Deng et al. 2013), which Liang et al. argue against."""

from dataclasses import dataclass

import numpy as np

from emotune.methods.base import Count, Epochs, Positive
from emotune.methods.layers import through
from emotune.methods.networks.autoencoder import AutoencoderMethod, random_start
from emotune.methods.staged import Representation
from emotune.methods.svm import Svm
from emotune.methods.training_set import TrainingSet
from emotune.records.runtime import Progress, no_progress


@dataclass(kw_only=True, eq=False, repr=False)
class ClassSae(AutoencoderMethod, Svm):
    """Each class's source clips are reconstructed by an auto-encoder of its labelled target clips, under an SVM.

    A class without target labels keeps its source clips as they are, so without any this is that SVM.

    units: of each auto-encoder's one hidden layer.
    """

    units: Count = 100
    sae_epochs: Epochs = 50
    sae_rate: Positive = 3e-3

    def represent(self, data: TrainingSet, progress: Progress = no_progress) -> Representation:
        space = super().represent(data, progress)
        trainer, rows = self.trainer(progress), space.data.features.copy()
        classes = np.intersect1d(data.labels[data.labelled & data.target], data.labels[~data.target])
        for number, label in enumerate(classes, 1):
            target, source = (data.labels == label) & data.target, (data.labels == label) & ~data.target
            layers = random_start(rows.shape[1], (self.units,), trainer)
            task = f"Training auto-encoder {number} of {len(classes)}"
            encoder, decoder = self.train_autoencoder(layers, trainer.tensor(rows[target]), trainer, task)
            rows[source] = through(encoder + decoder, rows[source])
        return space.with_rows(rows)
