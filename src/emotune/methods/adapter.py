"""The one way in which a base is adapted to a target, and the guard behind every figure that is called held out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import NamedTuple, Protocol

import numpy as np

from emotune.methods.heads import NEW_CLASS, Base, Head, blocks
from emotune.methods.training_set import TrainingSet, joined

_FOLDS = 5
_FEWEST_SPEAKERS = 3


class Split(NamedTuple):
    """Row numbers. A model is given `labelled` with their labels, `unlabelled` without, and is scored on `scored`."""

    labelled: np.ndarray
    unlabelled: np.ndarray
    scored: np.ndarray


def held_out(data: TrainingSet, split: Split) -> Split:
    """The leakage guard: the part of a split on which a score is held out.

    No row is scored if the base was trained on its recording, and no copy of a scored recording is given with a label.
    """
    scored = split.scored if data.seen is None else split.scored[~data.seen[split.scored]]
    allowed = ~np.isin(data.copies[split.labelled], data.copies[scored])
    return Split(split.labelled[allowed], split.unlabelled, scored)


@dataclass(frozen=True)
class Fit:
    """An adapted head, and sentences on what was done to get it.

    `held_out` is shaped (clips, classes). A row that was scored without its own label holds its probabilities, and
    any other is NaN. It is None if no row was.
    """

    head: Head
    notes: tuple[str, ...] = ()
    held_out: np.ndarray | None = None


class Solver(Protocol):
    """A method's own part in adapting. It is made from the arguments of `Adapter`, and does the slow work then."""

    def fit(self, targets: np.ndarray, splits: Sequence[Split] = ()) -> Fit:
        """Adapt with the given targets, (clips, classes), and score each split with its own labels alone."""

    def suggest(self, labelled: np.ndarray, allowed: np.ndarray, count: int) -> list[int]:
        """Up to `count` of the `allowed` rows, the most worth labelling first."""


class Adapter:
    """Holds a base and a target ready, so that taking in labels is quick.

    `base_classes` has each of the target's classes' number in the base, or NEW_CLASS. `all_present` says that the
    target is known to have all of its classes. `earlier` holds the rows of previous adaptations: they join the target,
    and where it has the same recording they give way, but lend it their label and speaker if it has none. `solver`
    replaces the one that the base names.

    Arguments and results count the target's rows. `rows` holds those and the earlier ones, for a head in an order that
    depends on the recordings alone, so that an update with the same data gives the same model.
    """

    def __init__(
        self,
        base: Base,
        target: TrainingSet,
        base_classes: np.ndarray,
        *,
        all_present: bool = True,
        earlier: TrainingSet | None = None,
        solver: Callable[..., Solver] | None = None,
    ) -> None:
        self.base, self.target, self.base_classes, self.all_present = base, target, base_classes, all_present
        rows = replace(target, targets=np.zeros_like(target.targets))
        rows = _with_earlier(rows, earlier) if earlier else rows
        order = np.argsort(rows.copies, kind="stable") if isinstance(base, Head) else np.arange(len(rows))
        # Sorting and widening in one pass spares a copy of the features.
        features = np.empty(rows.features.shape, np.result_type(rows.features, np.float32))
        for block in blocks(len(rows)):
            features[block] = rows.features[order[block]]
        self.rows = replace(replace(rows, features=order).rows(order), features=features)
        self._copies, self._place = rows.copies[order], np.argsort(order)[: len(target)]
        self._solver: Solver = (solver or resolve_name(str(base.solver)))(base, self.rows, base_classes, all_present)

    def unadapted(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray | None:
        """The base's probabilities, (rows, classes), or None if it has none of the classes."""
        if (self.base_classes == NEW_CLASS).all():
            return None
        return self.base.probabilities_among(self.target.features[rows], self.target.speakers[rows], self.base_classes)

    def probabilities(self, fit: Fit, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """What the adapted head says of the target's rows, (rows, classes)."""
        classes = np.arange(self.target.n_classes)
        return fit.head.probabilities_among(self.target.features[rows], self.target.speakers[rows], classes)

    def targets_of_rows(self, targets: np.ndarray) -> np.ndarray:
        """Targets for `rows`: those of the earlier adaptations, overruled by the target's own, (clips, classes)."""
        every, given = self.rows.targets.copy(), targets.any(axis=1)
        every[np.isin(self._copies, self._copies[self._place[given]])] = 0
        every[self._place[given]] = targets[given]
        return every

    def fit(self, targets: np.ndarray, *, validate: bool = True) -> Fit:
        """Adapt with the target's `targets`. `validate` cross-validates them, for `held_out` and the temperature."""
        every = self.targets_of_rows(targets)
        fit = self._solver.fit(every, _validation_splits(self.rows, every) if validate else ())
        return fit if fit.held_out is None else replace(fit, held_out=fit.held_out[self._place])

    def score(self, split: Split, *, validate: bool = True) -> np.ndarray:
        """Probabilities, (scored rows, classes), after adapting with the labels of `split.labelled`.

        Without `validate`, the likeliest classes are the same for a sixth of the work, and only the confidence differs.
        """
        given = held_out(self.target, split).labelled
        targets = np.zeros_like(self.target.targets)
        targets[given] = self.target.targets[given]
        return self.probabilities(self.fit(targets, validate=validate), split.scored)

    def suggest(self, labelled: np.ndarray, allowed: np.ndarray, count: int) -> list[int]:
        """The rows most worth labelling next, best first, given masks of those that are labelled and may be chosen.

        A recording is offered once, and not if any copy of it has a label or is not allowed.
        """
        known, offered = self.rows.labelled.copy(), np.zeros(len(self.rows), bool)
        known[self._place[labelled]] = True
        copies = self._copies[self._place]
        rows = np.flatnonzero(~np.isin(copies, np.r_[self._copies[known], copies[~allowed & ~labelled]]))
        rows = rows[np.unique(copies[rows], return_index=True)[1]]
        offered[self._place[rows]] = True
        row_at = dict(zip(self._place[rows].tolist(), rows.tolist(), strict=True))
        return [row_at[place] for place in self._solver.suggest(known, offered, count)] if len(rows) else []


def _with_earlier(target: TrainingSet, earlier: TrainingSet) -> TrainingSet:
    """The target's rows, and then the earlier rows of other recordings."""
    both = joined(target, earlier)
    own, old = np.split(both.copies, [len(target)])
    # Where there were several copies, a labelled one has the last word.
    latest = {old[row]: len(target) + row for row in np.argsort(earlier.labelled, kind="stable")}
    lender = np.array([latest.get(recording, row) for row, recording in enumerate(own)])
    both.targets[: len(target)] = both.targets[lender]
    both.speakers[: len(target)] = np.where(target.speakers == "", both.speakers[lender], target.speakers)
    return both.rows(np.r_[np.ones(len(target), bool), ~np.isin(old, own)])


def _validation_splits(data: TrainingSet, targets: np.ndarray) -> list[Split]:
    """Folds of the labelled rows that keep speakers apart or, with too few speakers, recordings."""
    rows = np.flatnonzero(targets.any(axis=1))
    # A row without a speaker goes with the copies of its recording.
    units = np.where(data.speakers[rows] == "", np.char.add("\n", data.copies[rows].astype(str)), data.speakers[rows])
    if len(np.unique(units)) < _FEWEST_SPEAKERS:
        units = data.copies[rows]
    folds = np.unique(units, return_inverse=True)[1] % _FOLDS
    splits = (held_out(data, Split(rows, rows[:0], rows[folds == fold])) for fold in np.unique(folds))
    return [split for split in splits if len(split.scored)]
