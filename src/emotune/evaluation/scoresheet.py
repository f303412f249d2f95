"""The record that every protocol fills in: which clips count, what was predicted for them, and notes for the reader."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from emotune.dataset import Features
from emotune.evaluation.results import Evaluation, RatingEvaluation
from emotune.methods.adapter import Split, held_out
from emotune.methods.duplicates import are_among, duplicate_groups
from emotune.model import Model, class_numbers
from emotune.ratings import rating_scores
from emotune.records.errors import CorpusError
from emotune.scoring.folds import Folds, make_folds, named_splits, resampling_units
from emotune.scoring.metrics import Score, scores_on
from emotune.training import were_trained_on


class Scoresheet:
    """`classes` names the classes or, with `ratings`, the ratings. `fold_count` overrides the corpus's own folds."""

    def __init__(
        self, target: Features, classes: Sequence[str], fold_count: int | None = None, ratings: bool = False
    ) -> None:
        self.target, self.classes, self.ratings = target, tuple(classes), ratings
        self.notes: list[str] = []
        self.held_out = True
        self._fold_count = fold_count
        self._scores: list[Any] = []
        self._counted = np.array([bool(clip.ratings) if ratings else clip.label is not None for clip in target.clips])
        self._splits = named_splits(target.clips) if fold_count is None else {}
        if self._splits:
            self._counted &= np.any(list(self._splits.values()), axis=0)

    @cached_property
    def folds(self) -> Folds:
        """The target's folds. What is doubtful about them joins the notes."""
        folds = make_folds(self.target.corpus.name, self.target.clips, self._fold_count)
        if repeats := len(self._counted) - len(np.unique(duplicate_groups(self.target.fingerprints))):
            self.notes.append(f"{repeats} clips repeat another recording. No copy of a scored clip was trained on.")
        if folds.warning:
            self.notes.append(folds.warning)
        return folds

    @property
    def headline(self) -> np.ndarray:
        """A mask of the clips behind the first scores."""
        return next(iter(self._masks().values()))

    def leave_out_clips_of(self, model: Model) -> None:
        """Score no clip whose label the model was fitted on, unless there are no others. Then nothing is held out."""
        prints, counted = self.target.fingerprints, np.flatnonzero(self._counted)
        fitted = were_trained_on(model, self.target) | are_among(prints, model.seen.labelled)
        data = replace(self.target.training_set(()), seen=fitted)
        new = held_out(data, Split(counted[:0], counted[:0], counted)).scored
        if not len(new):
            self.held_out = False
            self.notes.append("NOT a held-out score: the model was fitted on these clips. Score it on others.")
        elif len(new) < len(counted):
            self._counted &= ~fitted
            self.notes.append(f"{len(counted) - len(new)} clips are not scored, because the model was fitted on them.")
        if count := int(are_among(prints[new], model.seen.unlabelled).sum()):
            self.notes.append(f"The model was adapted to {count} of the scored clips, without their labels.")

    def add(self, method: str, setting: str, predicted: np.ndarray) -> None:
        """`predicted` is shaped like the targets of all the clips, and may have an axis of repeats before that."""
        if self.ratings:
            self._scores += rating_scores(self.target.clips, self.classes, setting, predicted)
        else:
            self._scores.append(self._score(method, setting, predicted))

    def headline_score(self, method: str, setting: str, probabilities: np.ndarray) -> Score:
        """A score that is not recorded."""
        return self._on(self.headline, [self._score(method, setting, probabilities)])[0]

    def result[Result: (Evaluation, RatingEvaluation)](self, kind: type[Result], protocol: str) -> Result:
        (first, rows), *others = self._masks().items()
        clips = tuple(compress(self.target.clips, rows))
        if not (scores := self._on(rows, self._scores)):
            raise CorpusError(f"{self.target.corpus.name} has only one rated clip to score. Rate more clips.")
        return kind(
            corpus=self.target.corpus.name,
            protocol=protocol + (f" The scores are on the split {first}." if first else ""),
            held_out=self.held_out,
            notes=tuple(self.notes),
            resampled=resampling_units(clips)[1],
            scores=scores,
            clips=clips,
            other_splits={name: found for name, rows in others if (found := self._on(rows, self._scores))},
        )

    def _masks(self) -> dict[str, np.ndarray]:
        """A mask for each split that is scored apart, the headline's first. Without such splits its name is empty."""
        if not self._counted.any():
            raise CorpusError(f"{self.target.corpus.name} has no usable labelled clip to score. Label more clips.")
        masks = {name: rows & self._counted for name, rows in (self._splits or {"": self._counted}).items()}
        return {name: rows for name, rows in masks.items() if rows.any()}

    def _score(self, method: str, setting: str, probabilities: np.ndarray) -> Score:
        truth = class_numbers(self.target.labels, self.classes)
        repeats = probabilities.reshape(-1, *probabilities.shape[-2:])
        return Score(f"{method} on {self.target.name}", setting, self.classes, truth, repeats, np.arange(len(truth)))

    def _on(self, rows: np.ndarray, scores: Sequence[Any]) -> tuple[Any, ...]:
        """What is resampled depends on the clips that are scored, so it is settled here."""
        units = resampling_units(tuple(compress(self.target.clips, rows)))[0]
        return tuple(replace(score, units=units) for score in scores_on(scores, rows))
