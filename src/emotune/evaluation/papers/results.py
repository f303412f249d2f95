"""What a reproduction measured."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from emotune.evaluation.papers.published import PUBLISHED

DEFAULT_METHOD = "default"


class Cell(NamedTuple):
    """One entry of a table or point of a figure. `setting` is a width, alpha or eta, where the experiment has one."""

    experiment: str
    corpus: str
    method: str
    setting: float | None = None


@dataclass(frozen=True)
class Measurement:
    """Percentages. `spread` is the standard deviation over seeds, and each row of `confusion` is one true class."""

    accuracy: float
    spread: float | None
    uar: float
    by_seed: tuple[float, ...]
    classes: tuple[str, ...]
    confusion: tuple[tuple[float, ...], ...]

    @classmethod
    def from_counts(cls, counts: np.ndarray, classes: tuple[str, ...]) -> "Measurement":
        """`counts` are shaped (seeds, true class, predicted class), with the folds of each seed pooled."""
        by_seed = 100 * counts.trace(axis1=1, axis2=2) / counts.sum(axis=(1, 2))
        pooled = counts.sum(axis=0)
        confusion = 100 * pooled / pooled.sum(axis=1, keepdims=True)
        return cls(
            accuracy=float(by_seed.mean()),
            spread=float(by_seed.std(ddof=1)) if len(by_seed) > 1 else None,
            uar=float(confusion.diagonal().mean()),
            by_seed=tuple(by_seed.tolist()),
            classes=classes,
            confusion=tuple(map(tuple, confusion.tolist())),
        )


@dataclass(frozen=True)
class Reproduction:
    """`corpora` names the corpus, or the source and then the target. `default` describes the default method, if run."""

    paper: Literal["sae", "dbn"]
    corpora: tuple[str, ...]
    features: str
    default: str | None
    seeds: int
    measurements: Mapping[Cell, Measurement]

    def as_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return {
            "paper": self.paper,
            "corpora": list(self.corpora),
            "features": self.features,
            "default": self.default,
            "seeds": self.seeds,
            "measurements": [cell._asdict() | asdict(found) for cell, found in self.measurements.items()],
            "published": [
                Cell._make(cell)._asdict() | {"accuracy": accuracy} for cell, accuracy in PUBLISHED[self.paper].items()
            ],
        }
