"""The scikit-learn face that all methods share, and the kinds of setting that they take."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from math import inf
from numbers import Integral, Real
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from emotune.methods.adapter import Fit, Split
from emotune.methods.heads import Head
from emotune.methods.training_set import UNLABELLED, TrainingSet, joined, one_hot
from emotune.records.errors import CorpusError, OptionError
from emotune.records.labels import neutral_class
from emotune.records.runtime import Progress, no_progress

_FLOATS = (np.float64, np.float32)


@dataclass(frozen=True)
class Rule:
    expected: str
    holds: Callable[[Any], bool]


def one_of(*names: str) -> Rule:
    return Rule(f"one of {', '.join(names)}", lambda value: value in names)


def _within(value: Any, low: float, high: float = inf, kind: Any = Real) -> bool:
    return isinstance(value, kind) and bool(low <= value < high)


def _is_count(value: Any) -> bool:
    return _within(value, 1, kind=Integral)


def _are_widths(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) > 0 and all(map(_is_count, value))


Count = Annotated[int, Rule("a whole number from 1", _is_count)]

CountOrNone = Annotated[int | None, Rule("a whole number from 1, or None", lambda n: n is None or _is_count(n))]

Epochs = Annotated[int, Rule("a whole number from 0", lambda value: _within(value, 0, kind=Integral))]

Positive = Annotated[float, Rule("a number above 0", lambda value: _within(value, 0) and value > 0)]

NonNegative = Annotated[float, Rule("a number from 0", lambda value: _within(value, 0))]

Share = Annotated[float, Rule("a number from 0 to below 1", lambda value: _within(value, 0, 1))]

Rate = Annotated[float, Rule("a number between 0 and 1", lambda value: _within(value, 0, 1) and value > 0)]

Widths = Annotated[tuple[int, ...], Rule("the units of each layer, such as (200, 200)", _are_widths)]

WidthsOrNone = Annotated[
    tuple[int, ...] | None, Rule("the units of each layer, or None", lambda value: value is None or _are_widths(value))
]


def check_settings(method: Any) -> None:
    """Refuse a dataclass whose fields break the rules in their annotations."""
    for setting in fields(method):
        value = getattr(method, setting.name)
        for rule in getattr(setting.type, "__metadata__", ()):
            if not rule.holds(value):
                raise OptionError(f"{type(method).__name__} has {setting.name}={value!r}. Give {rule.expected}.")


class Method(ClassifierMixin, BaseEstimator, ABC):
    """A subclass takes its settings in `__init__` and implements `build`."""

    # Whether its heads can be adapted without their training data, and whether it learns from degraded audio.
    adaptable: ClassVar[bool] = False
    uses_distortions: ClassVar[bool] = False

    @abstractmethod
    def build(self, data: TrainingSet, progress: Progress = no_progress) -> Head:
        """Fit on checked arrays. The head is for the target domain if there is one."""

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


def _speaker_ids(speakers: ArrayLike | None, count: int) -> np.ndarray:
    if speakers is None:
        return np.full(count, "")
    # An id that differs from itself is NaN, which is how pandas leaves a cell empty.
    return np.array(["" if name is None or name != name else str(name) for name in np.asarray(speakers, object)])


def check_two_classes(count: int) -> None:
    if count < 2:
        raise CorpusError(f"Found labels of {count} class. Label clips of at least two classes.")


@dataclass(frozen=True)
class Sources:
    """The base of a method that needs its training data to adapt."""

    method: Method
    data: TrainingSet
    progress: Progress
    solver: ClassVar[str] = "emotune.methods.base:Refitter"

    def in_classes(self, classes: np.ndarray) -> TrainingSet:
        data = self.data.in_classes(classes)
        return data.rows(data.labelled)

    def probabilities_among(self, features: np.ndarray, speakers: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return self.method.build(self.in_classes(classes), self.progress).probabilities(features, speakers)


class Refitter:
    """Adapts by fitting the method anew on the sources and the target together. That is too slow to cross-validate."""

    def __init__(self, base: Sources, target: TrainingSet, base_classes: np.ndarray, all_present: bool) -> None:
        self._base, self._sources, self._target = base, base.in_classes(base_classes), target

    def fit(self, targets: np.ndarray, splits: Sequence[Split] = ()) -> Fit:
        data = joined(self._sources, replace(self._target, targets=targets))
        note = "Fitted the method on the source corpora and these clips. 'emotune evaluate --source' scores this."
        return Fit(self._base.method.build(data, self._base.progress), (note,))
