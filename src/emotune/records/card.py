"""What a model is, what it was fitted on, and under which terms."""

from dataclasses import dataclass, field

TABLE_FEATURES = "table"


@dataclass(frozen=True)
class FeatureSet:
    """The features that a model reads. Those from a user's table have the name "table" and their `columns`."""

    name: str
    width: int
    version: str = ""
    views: int = 1
    columns: tuple[str, ...] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Fitting:
    """One corpus that a model was trained on or adapted to.

    `published` names the public corpora among its clips. `remembered` says whether the model holds the clips'
    fingerprints, by which it knows them again.
    """

    role: str
    corpus: str
    clips: int
    labelled: int
    speakers: int
    terms: str | None = None
    published: tuple[str, ...] = ()
    remembered: bool = True


@dataclass(frozen=True)
class ModelCard:
    classes: tuple[str, ...]
    method: str
    features: FeatureSet
    history: tuple[Fitting, ...]

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms of every corpus behind the model, which it inherits."""
        each = (term for fitting in self.history if fitting.terms for term in fitting.terms.split("; "))
        return tuple(dict.fromkeys(each))
