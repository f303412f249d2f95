"""A base model and a target, held ready to take in labels."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from emotune.api.recognizer import Recognizer
from emotune.api.training_data import DEFAULT_METHOD, also_heard, fitting, label_numbers
from emotune.api.vectors import Vectors
from emotune.evaluation.metrics import Score
from emotune.evaluation.protocols import in_classes
from emotune.evaluation.results import AdaptationSummary
from emotune.evaluation.splits import resampling_units
from emotune.methods.ridge.adaptation import NEW_CLASS, Adaptation, Adapted
from emotune.methods.ridge.scorer import RidgeScorer
from emotune.methods.ridge.suggestion import choose_clips
from emotune.methods.training_set import UNLABELLED
from emotune.records.errors import CorpusError, OptionError
from emotune.records.labels import resting_class

Labels = Sequence[str | None]
FEWEST_TO_ESTIMATE = 8


def ridge_scorer(model: Recognizer) -> RidgeScorer:
    if not isinstance(model.scorer, RidgeScorer):
        raise OptionError(
            f"A model of the method {model.card.method!r} cannot be adapted without its training data. "
            f"Give that with --source, or use a model of the method {DEFAULT_METHOD!r}."
        )
    return model.scorer


def classes_for(base: Sequence[str], labels: Labels) -> tuple[tuple[str, ...], bool]:
    """The classes to adapt to when the user names none, and whether the labels alone settled them.

    They do if every clip has one, if they bring a class of the user's own, or if most classes have three or more, so
    that a class as common is unlikely to have been missed. Otherwise the base model's classes stay.
    """
    counts = Counter(label for label in labels if label is not None)
    if len(counts) >= 2:
        typical = sorted(counts.values())[(len(counts) - 1) // 2]
        if typical >= 3 or counts.total() == len(labels) or not counts.keys() <= set(base):
            return tuple(sorted(counts)), True
    return tuple(sorted({*base, *counts})), False


class Adapter:
    """Does the slow part of adapting once. Labels are given as one class name or None for each of `target.clips`.

    `all_present` says that the target has all of `classes`; otherwise the audio decides which it has.
    """

    def __init__(self, base: Recognizer, target: Vectors, classes: Sequence[str], all_present: bool = True) -> None:
        self.base, self.target, self.classes = base, target, tuple(classes)
        self._base_classes = label_numbers(classes, base.classes)
        features, scorer = target.values.astype(np.float32), ridge_scorer(base)
        self._adaptation = Adaptation(
            scorer, features, target.speakers, self._base_classes, resting_class(classes), all_present
        )
        self._history = fitting("adapted", target.corpus, 0)

    def fit(self, labels: Labels, *, validate: bool = True) -> Adapted:
        """Takes milliseconds. The result's `probabilities` are those of the target's clips."""
        return self._adaptation.fit(label_numbers(labels, self.classes), validate=validate)

    def suggest(self, labels: Labels, count: int, skip: Collection[int] = ()) -> list[int]:
        """The rows most worth labelling next, best first."""
        labelled = np.array([label is not None for label in labels])
        allowed = ~labelled
        allowed[list(skip)] = False
        return choose_clips(self._adaptation.design, labelled, allowed, count)

    def estimates(self, labels: Labels, fitted: Adapted) -> tuple[Score, ...]:
        """Scores before and after on the labelled clips, or none if those are too few. `fitted` was validated."""
        numbers = label_numbers(labels, self.classes)
        rows = np.flatnonzero(numbers != UNLABELLED)
        if len(rows) < FEWEST_TO_ESTIMATE or fitted.held_out is None:
            return ()
        units = resampling_units([self.target.clips[row] for row in rows])[0]
        settings = {"before": self._unadapted(rows), "after": fitted.held_out}
        return tuple(
            Score(DEFAULT_METHOD, setting, self.classes, numbers[rows], probabilities[None], units)
            for setting, probabilities in settings.items()
            if probabilities is not None
        )

    def model(self, labels: Labels, source: np.ndarray | None = None) -> Recognizer:
        """The adapted model, with its summary. `source` holds features of the base's own clips, for the picture."""
        if unknown := set(self.classes) - set(self.base.classes) - set(labels):
            raise CorpusError(
                f"The base model does not know {', '.join(sorted(unknown))}, and no clip has that label. "
                f"Label at least one, or choose from: {', '.join(self.base.classes)}."
            )
        fitted = self.fit(labels)
        labelled = label_numbers(labels, self.classes) != UNLABELLED
        history = (*self.base.card.history, replace(self._history, labelled=int(labelled.sum())))
        summary = AdaptationSummary(
            self.target.corpus.name,
            self.classes,
            self._steps(fitted, int(labelled.sum())),
            self._counts(self._unadapted(np.arange(len(labelled)))),
            self._counts(fitted.probabilities),
            self.estimates(labels, fitted),
            tuple(self.target.clips[row] for row in np.flatnonzero(labelled)),
            self._adaptation.picture(fitted.composition, source),
        )
        heard = also_heard(self.base.heard, self.target.fingerprints, labelled)
        return Recognizer(replace(self.base.card, classes=self.classes, history=history), fitted.scorer, heard, summary)

    def _unadapted(self, rows: np.ndarray) -> np.ndarray | None:
        if (self._base_classes == NEW_CLASS).all():
            return None
        values, speakers = self.target.values, self.target.speakers
        blocks = np.array_split(rows, len(rows) // 4096 + 1)
        scored = np.vstack([self.base.scorer.probabilities(values[block], speakers[block]) for block in blocks])
        return in_classes(scored, self._base_classes)

    def _counts(self, probabilities: np.ndarray | None) -> dict[str, int]:
        if probabilities is None:
            return {}
        counts = np.bincount(probabilities.argmax(axis=1), minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def _steps(self, fitted: Adapted, labels: int) -> tuple[str, ...]:
        steps = [f"Heard {len(self.target.clips)} clips, {labels} of them labelled, in: {', '.join(self.classes)}."]
        if fitted.composition.trust >= 0.5:
            steps.append("Removed the shift between these recordings and the base model's.")
        else:
            steps.append(
                "Changed little from the audio alone, since the clips may all have one emotion. "
                "Labels of two or more classes would settle that."
            )
        if centred := len(fitted.scorer.speakers):
            steps.append(
                f"Learned the voices of {centred} speakers. Give predict the same speaker ids to gain from it."
            )
        elif self._history.speakers:
            steps.append("Left the speakers' voices in, since speakers do not seem to vary in emotion.")
        else:
            steps.append("Found no speaker ids. With them, adaptation usually gains more.")
        if new := [name for name in self.classes if name not in self.base.classes]:
            steps.append(f"Learned {', '.join(new)} from the labels alone.")
        return tuple(steps)
