"""What a reproduction measured, and the accuracies in % that the papers state, less the points that they only plot."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from emotune.scoring.metrics import Score

_DBN_BY_WIDTH = {50: 76.07, 100: 80.75, 200: 83.55, 300: 79.81, 400: 74.39}
# Keyed by experiment, the paper's corpus, method and setting.
PUBLISHED: dict[str, dict[tuple[str, str, str, float | None], float]] = {
    "dbn": {
        **{("shared speakers", "EmoDB", "dbn", width): accuracy for width, accuracy in _DBN_BY_WIDTH.items()},
        ("shared speakers", "EmoDB", "rbf", None): 71.22,
        ("shared speakers", "EmoDB", "knn", None): 70.84,
        ("shared speakers", "EmoDB", "svm", None): 78.75,
    },
    "sae": {
        ("figure 2", "CASIA", "sae-dnn", None): 91.2,
        ("figure 2", "SoutheastLab", "sae-dnn", None): 75.8,
        ("figure 2", "SoutheastLab", "sae-svm", None): 72.9,
        ("figure 2", "SoutheastLab", "dbn", None): 73.6,
        ("figure 3", "CASIA", "sae-svm", 0.5): 44.0,
        ("figure 3", "SoutheastLab", "sae-svm", 0.5): 30.0,
        ("figure 4", "CASIA", "sae-dnn", 0.0): 48.2,
        ("figure 4", "CASIA", "sae-dnn", 0.1): 75.1,
        ("figure 4", "CASIA", "sae-dnn", 0.5): 89.2,
        ("figure 4", "SoutheastLab", "sae-dnn", 0.5): 72.4,
        ("figure 4", "SoutheastLab", "sae-svm", 0.5): 69.2,
        ("figure 5", "eNTERFACE", "sae-svm", None): 57.0,
    },
}
# Each class's recall in Zhang et al.'s Table 4 and Liang et al.'s Figure 5.
PUBLISHED_RECALL = {
    "dbn": {
        "anger": 91.34,
        "boredom": 83.95,
        "disgust": 82.61,
        "fear": 79.71,
        "happiness": 71.83,
        "neutral": 81.01,
        "sadness": 88.71,
    },
    "sae": {"happiness": 48.0, "sadness": 65.0},
}
DEFAULT_ROW = "default"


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
    def over_seeds(cls, scores: Sequence[Score]) -> Measurement:
        """From a score for each seed, in which the folds are pooled."""
        by_seed, pooled = np.array([score.accuracy for score in scores]), np.sum([s.confusion for s in scores], axis=0)
        confusion = 100 * pooled / pooled.sum(axis=1, keepdims=True)
        return cls(
            accuracy=float(by_seed.mean()),
            spread=float(by_seed.std(ddof=1)) if len(by_seed) > 1 else None,
            uar=float(confusion.diagonal().mean()),
            by_seed=tuple(by_seed.tolist()),
            classes=scores[0].classes,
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
