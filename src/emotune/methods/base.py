"""The scikit-learn face that all methods share."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from emotune.methods.scorer import Scorer
from emotune.methods.training_set import UNLABELLED, TrainingSet
from emotune.records.errors import CorpusError
from emotune.records.labels import resting_class
from emotune.records.runtime import Progress, no_progress

_FLOATS = (np.float64, np.float32)


class Method(ClassifierMixin, BaseEstimator, ABC):
    """A subclass takes its settings in `__init__` and implements `build`."""

    @abstractmethod
    def build(self, data: TrainingSet, progress: Progress = no_progress) -> Scorer:
        """Fit on checked arrays. The scorer is for the target domain if there is one."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_domain: ArrayLike | None = None,
        speakers: ArrayLike | None = None,
        labelled: ArrayLike | None = None,
    ) -> Self:
        """Fit on features (clips, width).

        `sample_domain` is non-negative for source rows, with one number a corpus, and negative for target rows.
        `speakers` holds ids, None where unknown. Where `labelled` is False, the entry of `y` is never looked at.
        """
        features, targets = validate_data(self, X, y, dtype=_FLOATS)
        check_consistent_length(features, sample_domain, speakers, labelled)
        known = np.ones(len(targets), bool) if labelled is None else np.asarray(labelled, bool)
        check_classification_targets(targets[known])
        labels = np.full(len(targets), UNLABELLED)
        self.classes_, labels[known] = np.unique(targets[known], return_inverse=True)
        if len(self.classes_) < 2:
            raise CorpusError(f"Found labels of {len(self.classes_)} class. Label clips of at least two classes.")
        domains = np.zeros(len(labels), int) if sample_domain is None else np.asarray(sample_domain, int)
        ids, resting = _speaker_ids(speakers, len(labels)), resting_class(self.classes_.tolist())
        data = TrainingSet(features, labels, len(self.classes_), domains, ids, resting=resting)
        self.scorer_ = self.build(data)
        return self

    def predict_proba(self, X: ArrayLike, speakers: ArrayLike | None = None) -> np.ndarray:
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=_FLOATS)
        check_consistent_length(features, speakers)
        return self.scorer_.probabilities(features, _speaker_ids(speakers, len(features)))

    def predict(self, X: ArrayLike, speakers: ArrayLike | None = None) -> np.ndarray:
        best = self.predict_proba(X, speakers).argmax(axis=1)
        return self.classes_[best]


def _speaker_ids(speakers: ArrayLike | None, count: int) -> np.ndarray:
    if speakers is None:
        return np.full(count, "")
    # An id that differs from itself is NaN, which is how pandas leaves a cell empty.
    return np.array(["" if name is None or name != name else str(name) for name in np.asarray(speakers, object)])
