"""What all methods share, and the kinds of setting that they take."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from math import inf
from numbers import Integral, Real
from typing import Annotated, Any, ClassVar

import numpy as np

from emotune.methods.adapter import Fit, Split
from emotune.methods.heads import Head
from emotune.methods.training_set import TrainingSet, joined
from emotune.records.errors import CorpusError, OptionError
from emotune.records.runtime import Progress, no_progress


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


class Method(ABC):
    """A subclass takes its settings in `__init__` and implements `build`."""

    # Whether its heads can be adapted without their training data, and whether it learns from degraded audio.
    adaptable: ClassVar[bool] = False
    uses_distortions: ClassVar[bool] = False

    @abstractmethod
    def build(self, data: TrainingSet, progress: Progress = no_progress) -> Head:
        """Fit on checked arrays. The head is for the target domain if there is one."""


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
