"""What an evaluation found, for classes and for ratings."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from emotune.formats.manifest import manifest_rows
from emotune.model import DECIMALS, ModelCard
from emotune.records.clips import Clip, Row
from emotune.scoring.folds import groups_of
from emotune.scoring.metrics import RatingScore, Score, scores_on


class CurvePoint(NamedTuple):
    """`choice` is "random" or "suggested". The score's confidence is not calibrated on the labels."""

    labels: int
    choice: str
    score: Score


class CrossCorpus(NamedTuple):
    """UAR when trained on the row's corpus and scored on the column's, in the classes that they share. NaN if none."""

    names: tuple[str, ...]
    alone: np.ndarray
    adapted: np.ndarray


class Agreement(NamedTuple):
    """How often, in per cent, two of a clip's `raters` choose the same class, and the `model` the same as one rater."""

    clips: int
    raters: float
    model: float


class AlertScore(NamedTuple):
    """How a model's alert did, in per cent. A figure is None where it has no clips to go by."""

    name: str
    precision: float | None
    recall: float | None
    false_alarms: float | None


@dataclass(frozen=True)
class Scored[S: (Score, RatingScore)]:
    """`scores` are all on `clips`, in that order, and the first is the headline.

    `resampled` names what the intervals resample, such as "speakers". Where the corpus has splits such as dev and
    test, the scores are the test split's, and `other_splits` has the others'. `left_out` counts the corpus's other
    clips, and `model` describes a finished model that was scored.
    """

    corpus: str
    protocol: str
    held_out: bool
    notes: tuple[str, ...]
    resampled: str
    scores: tuple[S, ...]
    clips: tuple[Clip, ...] = field(repr=False)
    other_splits: dict[str, tuple[S, ...]] = field(default_factory=dict, repr=False, kw_only=True)
    left_out: int = field(default=0, kw_only=True)
    model: ModelCard | None = field(default=None, repr=False, kw_only=True)

    def score(self, setting: str) -> S:
        """The first score in a setting, such as "enrolled" or "0 labels"."""
        return {score.setting: score for score in reversed(self.scores)}[setting]

    def by(self, column: str) -> dict[str, tuple[S, ...]]:
        """The scores for each value of a manifest's column. Numbers with many values are put into quarters."""
        groups = groups_of(self.clips, column)
        return {name: scores_on(self.scores, rows) for name, rows in groups.items()}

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
            "other_splits": {name: [s.as_dict() for s in scores] for name, scores in self.other_splits.items()},
        }


@dataclass(frozen=True)
class Evaluation(Scored[Score]):
    """Scores on classes. `picture` is as in an `AdaptationSummary`."""

    curve: tuple[CurvePoint, ...] = field(default=(), repr=False)
    picture: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    cross_corpus: CrossCorpus | None = field(default=None, repr=False)
    alert: AlertScore | None = None

    @property
    def uar(self) -> float:
        return self.scores[0].uar

    @property
    def rows(self) -> list[Row]:
        """Each clip's label and prediction, for each system and setting. Random draws of labels are averaged."""
        described, rows = list(manifest_rows(self.clips)), []
        for score in self.scores:
            for row, found in zip(described, score.probabilities.mean(axis=0).round(DECIMALS).tolist(), strict=True):
                shares = dict(zip(score.classes, found, strict=True))
                said = {
                    "system": score.system,
                    "setting": score.setting,
                    "predicted": max(shares, key=shares.__getitem__),
                }
                rows.append(row | said | {f"predicted_{name}": share for name, share in shares.items()})
        return rows

    @cached_property
    def agreement(self) -> Agreement | None:
        """For the first score, on the clips that have two votes or more."""
        first = self.scores[0]
        votes = np.array([[dict(clip.votes).get(name, 0) for name in first.classes] for clip in self.clips])
        totals = np.array([sum(count for _, count in clip.votes) for clip in self.clips])
        if not (rows := totals >= 2).any():
            return None
        pairs = np.array([sum(count * (count - 1) for _, count in clip.votes) for clip in self.clips])
        with_model = np.take_along_axis(votes, first.predicted.T, axis=1).mean(axis=1)
        shares = pairs[rows] / (totals[rows] * (totals[rows] - 1)), with_model[rows] / totals[rows]
        return Agreement(int(rows.sum()), *(100 * float(each.mean()) for each in shares))

    def comparisons(self) -> list[tuple[Score, Score]]:
        """Each other system beside the first, setting by setting."""
        first = self.scores[0].system
        own = {score.setting: score for score in self.scores if score.system == first}
        return [(score, own[score.setting]) for score in self.scores if score.system != first and score.setting in own]

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {
            "agreement": self.agreement and self.agreement._asdict(),
            "alert": self.alert and self.alert._asdict(),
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
class RatingEvaluation(Scored[RatingScore]):
    """A score for each rating and setting."""

    @property
    def ccc(self) -> float:
        return self.scores[0].ccc

    @property
    def rows(self) -> list[Row]:
        """Each clip's predicted ratings in each setting."""
        described = list(manifest_rows(self.clips))
        rows = {score.setting: [row | {"setting": score.setting} for row in described] for score in self.scores}
        for score in self.scores:
            for row, value in zip(rows[score.setting], score.predicted.round(DECIMALS).tolist(), strict=True):
                row[f"predicted_{score.rating}"] = value
        return [row for of_setting in rows.values() for row in of_setting]
