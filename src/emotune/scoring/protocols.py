"""Cross-validation and transfer, on arrays. Every split passes the guard, and gives probabilities."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from emotune.methods.adapter import Adapter, Split, held_out
from emotune.methods.training_set import TrainingSet
from emotune.records.errors import CorpusError
from emotune.records.runtime import Progress
from emotune.scoring.folds import Folds

if TYPE_CHECKING:
    from emotune.methods.base import Method

DRAWS = 5


def given_rows(data: TrainingSet, split: Split) -> TrainingSet:
    """What a method may be fitted on under a split: its labelled rows, and its unlabelled ones without their labels."""
    split = held_out(data, split)
    labelled = split.labelled[data.labelled[split.labelled]]
    rows = data.rows(np.r_[labelled, split.unlabelled])
    return replace(rows, targets=rows.targets * (np.arange(len(rows)) < len(labelled))[:, None])


def cross_validate(method: Method, data: TrainingSet, folds: Folds, progress: Progress) -> dict[str, np.ndarray]:
    """Probabilities, (rows, classes), in the setting "alone" and, if the method is adaptable, "enrolled"."""
    results: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(data.targets.shape))
    splits = list(folds.splits())
    for done, split in enumerate(splits, 1):
        given = given_rows(data, split)
        # The head is not even told which classes the other rows have.
        if len(classes := given.labelled_classes) < 2:
            raise CorpusError(
                "A fold leaves fewer than two classes to train on. Label more clips, so that each class has several "
                "speakers, or score a finished model with --model."
            )
        head, scored = method.build(given.in_classes(classes)), data.rows(split.scored).in_classes(classes)
        cells = np.ix_(split.scored, classes)
        results["alone"][cells] = head.probabilities(scored.features, scored.speakers)
        if method.adaptable:
            results["enrolled"][cells] = without_labels(Adapter(head, scored, np.arange(len(classes))))
        progress("Folds", done, len(splits))
    return dict(results)


def without_labels(adapter: Adapter) -> np.ndarray:
    """Probabilities, (rows, classes), after adapting to all rows."""
    return adapter.probabilities(adapter.fit(np.zeros_like(adapter.target.targets)))


def pools(target: TrainingSet, folds: Folds) -> list[np.ndarray]:
    """For each half, the rows whose labels may be used to score it."""
    allowed = (held_out(target, half).labelled for half in folds.halves())
    return [rows[target.labelled[rows]] for rows in allowed]


def random_labels(adapter: Adapter, folds: Folds, count: int | None, seed: int = 0) -> np.ndarray:
    """Probabilities, (draws, rows, classes), with `count` labels from the other half. None takes them all, once."""
    rows = pools(adapter.target, folds)
    if count is None:
        return _with_labels(adapter, folds, rows)[None]
    generators = map(np.random.default_rng, range(seed * DRAWS, (seed + 1) * DRAWS))
    return np.stack([_with_labels(adapter, folds, [g.permutation(r)[:count] for r in rows]) for g in generators])


def suggested_labels(adapter: Adapter, folds: Folds, count: int) -> np.ndarray:
    """Probabilities, (1, rows, classes), with the labels that are suggested in the other half before any is seen."""
    every = np.arange(len(adapter.target))
    chosen = [adapter.suggest(every < 0, np.isin(every, pool), count) for pool in pools(adapter.target, folds)]
    return _with_labels(adapter, folds, [np.array(rows, int) for rows in chosen])[None]


def _with_labels(adapter: Adapter, folds: Folds, chosen: Iterable[np.ndarray]) -> np.ndarray:
    result = np.zeros(adapter.target.targets.shape)
    for half, rows in zip(folds.halves(), chosen, strict=True):
        result[half.scored] = adapter.score(half._replace(labelled=rows))
    return result
