"""Any scikit-learn classifier as a method, for evaluating and comparing. Its heads cannot be saved."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from emotune.methods.estimator import Estimator
from emotune.methods.heads import Head
from emotune.methods.training_set import TrainingSet, one_hot
from emotune.records.runtime import Progress, no_progress


class ForeignMethod(Estimator):
    """A copy of the classifier is fitted on the labelled rows of all corpora, in the features as they are."""

    def __init__(self, classifier: Any, random_state: int | None = 0) -> None:
        self.classifier, self.random_state = classifier, random_state

    def build(self, data: TrainingSet, progress: Progress = no_progress) -> Head:
        data, fitted = data.rows(data.labelled), clone(self.classifier)
        unseeded = [
            name for name, value in fitted.get_params().items() if name.endswith("random_state") and value is None
        ]
        fitted.set_params(**dict.fromkeys(unseeded, self.random_state))
        return _Fitted(fitted.fit(data.features, data.labels), data.n_classes)


@dataclass(frozen=True)
class _Fitted(Head):
    classifier: Any
    n_classes: int

    def probabilities(self, features: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        features = features.astype(np.result_type(features, np.float32))
        if not hasattr(self.classifier, "predict_proba"):
            return one_hot(self.classifier.predict(features), self.n_classes)
        return self.classifier.predict_proba(features) @ one_hot(self.classifier.classes_, self.n_classes)
