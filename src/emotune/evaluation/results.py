"""Finished results of evaluating and adapting."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emotune.evaluation.metrics import Score
from emotune.records.clips import Clip

if TYPE_CHECKING:
    from emotune.methods.ridge.adaptation import Picture


class CurvePoint(NamedTuple):
    """`choice` is "random" or "suggested"."""

    labels: int
    choice: str
    score: Score


class CrossCorpus(NamedTuple):
    """UAR when trained on the row's corpus and scored on the column's, in the classes that they share. NaN if none."""

    names: tuple[str, ...]
    alone: np.ndarray
    adapted: np.ndarray


@dataclass(frozen=True)
class Evaluation:
    """`scores` are all on `clips`, in that order, and the first is the headline. `resampled` names their units."""

    corpus: str
    protocol: str
    held_out: bool
    notes: tuple[str, ...]
    resampled: str
    scores: tuple[Score, ...]
    clips: tuple[Clip, ...] = field(repr=False)
    curve: tuple[CurvePoint, ...] = field(default=(), repr=False)
    picture: Picture | None = field(default=None, repr=False)
    cross_corpus: CrossCorpus | None = field(default=None, repr=False)

    @property
    def uar(self) -> float:
        return self.scores[0].uar

    def score(self, setting: str) -> Score:
        """The first system's score in a setting, such as "enrolled" or "0 labels"."""
        return {score.setting: score for score in reversed(self.scores)}[setting]

    def comparisons(self) -> list[tuple[Score, Score]]:
        """Each other system beside the first, setting by setting."""
        first = self.scores[0].system
        own = {score.setting: score for score in self.scores if score.system == first}
        return [(score, own[score.setting]) for score in self.scores if score.system != first and score.setting in own]

    def as_dict(self) -> dict[str, Any]:
        """The headline's figures at the top, and all of them under "scores"."""
        return {
            "corpus": self.corpus,
            "clips": len(self.clips),
            "protocol": self.protocol,
            "held_out": self.held_out,
            "notes": list(self.notes),
            "resampled": self.resampled,
            **self.scores[0].as_dict(),
            "scores": [score.as_dict() for score in self.scores],
            "comparisons": [
                {
                    "system": score.system,
                    "against": first.system,
                    "setting": score.setting,
                    "uar_difference": score.uar - first.uar,
                    "interval": list(score.paired_interval(first)),
                }
                for score, first in self.comparisons()
            ],
            "curve": [
                {"labels": labels, "choice": choice, "uar": score.uar, "uar_interval": list(score.interval)}
                for labels, choice, score in self.curve
            ],
        }


@dataclass(frozen=True)
class AdaptationSummary:
    """What `adapt` did, in `steps`, and the number of target clips in each class `before` and `after`.

    Where there are enough labels, `estimates` holds the scores before and after on `clips`, each clip scored by a
    model that had not been given its label.
    """

    corpus: str
    classes: tuple[str, ...]
    steps: tuple[str, ...]
    before: dict[str, int] = field(default_factory=dict)
    after: dict[str, int] = field(default_factory=dict)
    estimates: tuple[Score, ...] = ()
    clips: tuple[Clip, ...] = field(default=(), repr=False)
    picture: Picture | None = field(default=None, repr=False)
