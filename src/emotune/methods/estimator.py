"""Methods as scikit-learn estimators."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from emotune.methods.base import Method, check_two_classes
from emotune.methods.ridge.method import Ridge
from emotune.methods.training_set import UNLABELLED, TrainingSet, one_hot
from emotune.records.labels import neutral_class

_FLOATS = (np.float64, np.float32)


class Estimator(ClassifierMixin, BaseEstimator, Method):
    """A method with scikit-learn's `fit`, `predict` and `predict_proba`."""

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
        if labelled is None:
            features, given = validate_data(self, X, y, dtype=_FLOATS)
            known = np.ones(len(given), bool)
        else:
            features, known = validate_data(self, X, dtype=_FLOATS), np.asarray(labelled, bool)
            check_consistent_length(features, y, known)
            # As objects, or a None or NaN among the others would turn whole numbers into floats or text.
            given = column_or_1d(np.asarray(y, object)[known].tolist())
        check_consistent_length(features, sample_domain, speakers)
        check_classification_targets(given)
        labels = np.full(len(known), UNLABELLED)
        self.classes_, labels[known] = np.unique(given, return_inverse=True)
        check_two_classes(len(self.classes_))
        domains = np.zeros(len(labels), int) if sample_domain is None else np.asarray(sample_domain, int)
        ids, neutral = _speaker_ids(speakers, len(labels)), neutral_class(self.classes_.tolist())
        self.head_ = self.build(TrainingSet(features, one_hot(labels, len(self.classes_)), domains, ids, neutral))
        return self

    def predict_proba(self, X: ArrayLike, speakers: ArrayLike | None = None) -> np.ndarray:
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=_FLOATS)
        check_consistent_length(features, speakers)
        return self.head_.probabilities(features, _speaker_ids(speakers, len(features)))

    def predict(self, X: ArrayLike, speakers: ArrayLike | None = None) -> np.ndarray:
        best = self.predict_proba(X, speakers).argmax(axis=1)
        return self.classes_[best]


@dataclass(kw_only=True, eq=False, repr=False)
class AdaptiveRidge(Ridge, Estimator):
    """The default method. It is apart from `Ridge`, so that commands need not spend a second importing scikit-learn."""


def _speaker_ids(speakers: ArrayLike | None, count: int) -> np.ndarray:
    if speakers is None:
        return np.full(count, "")
    # An id that differs from itself is NaN, which is how pandas leaves a cell empty.
    return np.array(["" if name is None or name != name else str(name) for name in np.asarray(speakers, object)])
