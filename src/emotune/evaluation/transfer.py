"""How a base model does on another corpus: as it is, and adapted with no labels, a few, or all."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from emotune.adaptation import Target
from emotune.dataset import Features
from emotune.evaluation.results import CurvePoint
from emotune.evaluation.scoresheet import Scoresheet
from emotune.model import Model
from emotune.records.errors import CorpusError
from emotune.records.runtime import Progress
from emotune.scoring import protocols
from emotune.training import were_trained_on

_CURVE = (5, 10, 20, 40, 80, 160, 320, 640)


class Transfer:
    """A base and a sheet's clips."""

    def __init__(self, base: Model, sheet: Scoresheet) -> None:
        if not set(sheet.classes) & set(base.classes):
            raise CorpusError(
                f"{sheet.target.corpus.name} has {', '.join(sheet.classes)}, and the model knows only "
                f"{', '.join(base.classes)}. Rename the labels with --map, or evaluate within the corpus."
            )
        self.sheet, self.target = sheet, Target(base, sheet.target, sheet.classes)

    @classmethod
    def to_new_clips(cls, base: Model, target: Features, classes: Sequence[str]) -> Transfer | None:
        """To the clips of these classes that the base was not trained on, or None if there are none."""
        new = np.array([label in classes for label in target.labels]) & ~were_trained_on(base, target)
        return cls(base, Scoresheet(target.rows(new), classes)) if new.any() else None

    @cached_property
    def alone(self) -> np.ndarray:
        """Probabilities, (clips, classes), without adapting."""
        return np.asarray(self.target.adapter.unadapted())

    @cached_property
    def without_labels(self) -> np.ndarray:
        """Probabilities, (clips, classes), after adapting to all the clips."""
        return protocols.without_labels(self.target.adapter)

    @cached_property
    def most_labels(self) -> int:
        """How many labels either half can be given."""
        return min(map(len, protocols.pools(self.target.adapter.target, self.sheet.folds)))

    def shortfall(self, count: int) -> str | None:
        """A sentence for the reader, if a score with this many labels gets fewer."""
        if count <= self.most_labels:
            return None
        return (
            f"Only {self.most_labels} labels of {self.sheet.target.corpus.name} can be kept apart from the scored "
            f"clips, so the scores with {count} labels use fewer."
        )

    def with_labels(self, choice: str, count: int | None, seed: int, *, validate: bool = True) -> np.ndarray:
        """Probabilities, (draws, clips, classes), with `count` "random" or "suggested" labels. None takes them all.

        UAR needs no `validate`, which only calibrates the confidence on the labels.
        """
        if count == 0:
            return self.without_labels[None]
        adapter, folds = self.target.adapter, self.sheet.folds
        if choice == "suggested" and count:
            return protocols.suggested_labels(adapter, folds, count, validate=validate)
        return protocols.random_labels(adapter, folds, count, seed, validate=validate)

    def curve(self, seed: int, progress: Progress) -> tuple[CurvePoint, ...]:
        most = self.most_labels
        counts = [0, *(count for count in _CURVE if count < most), *([most] if 0 < most < _CURVE[-1] else [])]
        method, points = self.target.model.card.method, []
        for done, count in enumerate(counts, 1):
            for choice in ("random", "suggested"):
                found = self.with_labels(choice, count, seed, validate=False)
                score = self.sheet.headline_score(method, f"{count} {choice} labels", found)
                points.append(CurvePoint(count, choice, score))
            progress("Label curve", done, len(counts))
        return tuple(points)
