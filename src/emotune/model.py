"""A model: an encoder's description, a base head, and perhaps an adaptation, each kept apart.

Keeping the base lets a model be adapted again from it, to the earlier clips and the new ones together.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from emotune.methods.heads import Base, Head
from emotune.records.clips import ReadOptions
from emotune.records.errors import OptionError
from emotune.records.labels import Classes, parse_classes

TABLE_FEATURES = "table"
# Of the probabilities that are shown.
DECIMALS = 6


@dataclass(frozen=True)
class FeatureSet:
    """The features that a model reads. Those from a user's table have the name "table" and their `columns`."""

    name: str
    width: int
    version: str = ""
    views: int = 1
    columns: tuple[str, ...] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class CorpusRecord:
    """One corpus that a model was trained on or adapted to.

    `published` names the public corpora among its clips. `remembered` says whether the model holds the clips'
    fingerprints, by which it knows them again. `credit` is the attribution that its terms ask for.
    """

    role: str
    corpus: str
    clips: int
    labelled: int
    speakers: int
    terms: str | None = None
    published: tuple[str, ...] = ()
    remembered: bool = True
    credit: str | None = None


@dataclass(frozen=True)
class Alert:
    """A clip gets an alert if its probability of the class `name` is `threshold` or more.

    `false_alarms` is the share of other clips that was asked for, `expected` the share that is estimated on new
    speakers, and `interval` its 90 % bounds.
    """

    name: str
    threshold: float
    false_alarms: float
    expected: float
    interval: tuple[float, float]

    def described(self) -> str:
        low, high = self.interval
        return (
            f"A clip gets an alert if its probability of {self.name} is {self.threshold:.3f} or more. Of new speakers' "
            f"other clips, about {self.expected:.1%} should get one (90 % interval: {low:.1%} to {high:.1%})."
            + (" A lower rate needs more recordings." if self.expected > 1.1 * self.false_alarms else "")
        )


@dataclass(frozen=True)
class ModelCard:
    classes: tuple[str, ...]
    method: str
    features: FeatureSet
    history: tuple[CorpusRecord, ...]
    alert: Alert | None = None
    # Whether `classes` names continuous targets, such as arousal.
    ratings: bool = False

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms of every corpus behind the model, which it inherits."""
        each = (term for fitting in self.history if fitting.terms for term in fitting.terms.split("; "))
        return tuple(dict.fromkeys(each))


class Seen(NamedTuple):
    """Fingerprints, one a row, of the clips that the base was trained on, and of those adapted to."""

    trained: np.ndarray
    labelled: np.ndarray
    unlabelled: np.ndarray

    @classmethod
    def in_training(cls, fingerprints: np.ndarray) -> Seen:
        return cls(fingerprints, fingerprints[:0], fingerprints[:0])


@dataclass(frozen=True, eq=False)
class Adaptation:
    """The adapted head, and what adapting again needs of the clips: the fields of a `TrainingSet`, and no audio.

    `all_present` says that the user named the classes, or that nearly every clip had a label.
    """

    head: Head
    all_present: bool
    features: np.ndarray
    targets: np.ndarray
    speakers: tuple[str, ...]
    fingerprints: np.ndarray
    seen: np.ndarray
    conversational: float = 0.0


@dataclass(frozen=True, eq=False)
class Model:
    """`base` tells `base_classes` apart. The card's classes are those of the adaptation, if there is one."""

    card: ModelCard
    base: Base = field(repr=False)
    base_classes: tuple[str, ...] = field(repr=False)
    seen: Seen = field(repr=False)
    adaptation: Adaptation | None = field(default=None, repr=False)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    def chosen_classes(self, classes: Classes) -> tuple[str, ...]:
        """The model's names for these classes, or all of its classes for None."""
        names = parse_classes(classes) or self.classes
        if unknown := [name for name in names if name not in self.classes]:
            raise OptionError(f"The model does not know {', '.join(unknown)}. Choose from: {', '.join(self.classes)}.")
        return names

    def probabilities(self, features: np.ndarray, speakers: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """Probabilities, (clips, classes), given that the class is one of these. One that the model lacks gets none."""
        head = self.adaptation.head if self.adaptation else self.base
        return head.probabilities_among(features, speakers, class_numbers(classes, self.classes))

    def reading(self, options: ReadOptions) -> ReadOptions:
        """The options, with the columns of the ratings that the model gives, if it does."""
        return replace(options, ratings=self.classes) if self.card.ratings else options

    def alerts(self, probabilities: np.ndarray) -> np.ndarray:
        """Whether each clip gets the model's alert, from its probabilities of all the model's classes."""
        assert self.card.alert is not None
        return probabilities[:, self.classes.index(self.card.alert.name)].round(DECIMALS) >= self.card.alert.threshold

    def final(self) -> Model:
        """A model with the same answers that holds no clip's features. Adapting it again forgets the earlier clips."""
        if self.adaptation is None:
            return self
        trained = np.vstack([self.seen.trained, self.seen.labelled])
        seen = Seen(trained, trained[:0], self.seen.unlabelled)
        return Model(self.card, self.adaptation.head, self.classes, seen)


def class_numbers(names: Iterable[str | None], classes: Sequence[str]) -> np.ndarray:
    """Each name's place among `classes`, or -1 if it has none."""
    number: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
    return np.array([number.get(name, -1) for name in names], int)
