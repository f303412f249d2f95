"""Cross-validation and transfer, on arrays. Every split passes the guard, and gives probabilities."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from emotune.methods.adapter import Adapter, Split, held_out
from emotune.methods.training_set import TrainingSet
from emotune.records.errors import CorpusError
from emotune.records.runtime import Progress, Runtime
from emotune.scoring.folds import Folds

if TYPE_CHECKING:
    from emotune.methods.base import Method

DRAWS = 5
# Each fold under way holds a copy of the features.
_BYTES_IN_FOLDS = 500_000_000


def given_rows(data: TrainingSet, split: Split) -> TrainingSet:
    """What a method may be fitted on under a split: its labelled rows, and its unlabelled ones without their labels."""
    split = held_out(data, split)
    labelled = split.labelled[data.labelled[split.labelled]]
    rows = data.rows(np.r_[labelled, split.unlabelled])
    return replace(rows, targets=rows.targets * (np.arange(len(rows)) < len(labelled))[:, None])


def is_random(method: Method) -> bool:
    return hasattr(method, "random_state")


def cross_validate(method: Method, data: TrainingSet, folds: Folds, runtime: Runtime) -> dict[str, np.ndarray]:
    """Probabilities, (rows, classes), in the setting "alone" and, if the method is adaptable, "enrolled"."""
    settings = ("alone", "enrolled") if method.adaptable else ("alone",)

    def predict(given: TrainingSet, parts: Iterable[TrainingSet]) -> Iterator[np.ndarray]:
        # The head is not even told which classes the other rows have.
        if len(classes := given.labelled_classes) < 2:
            raise CorpusError(
                "A fold leaves fewer than two classes to train on. Label more clips, so that each class has several "
                "speakers, or score a finished model with --model."
            )
        head = method.build(given.in_classes(classes))
        for scored in parts:
            found = np.zeros((len(settings), *scored.targets.shape))
            found[0][:, classes] = head.probabilities(scored.features, scored.speakers)
            if method.adaptable:
                adapter = Adapter(head, scored.in_classes(classes), np.arange(len(classes)))
                found[1][:, classes] = without_labels(adapter)
            yield found

    # PyTorch and liblinear draw from one global generator, so a seed holds only if their folds run one by one.
    found = _out_of_fold(predict, data, folds, 1 if is_random(method) else runtime.workers, runtime.progress)
    return dict(zip(settings, found, strict=True))


def cross_validate_ratings(data: TrainingSet, folds: Folds, seed: int, runtime: Runtime) -> np.ndarray:
    """Predicted ratings, shaped like the targets."""
    from emotune.methods.regression import fit_ratings

    def predict(given: TrainingSet, parts: Iterable[TrainingSet]) -> Iterator[np.ndarray]:
        head = fit_ratings(given, seed)
        return (head.probabilities(scored.features, scored.speakers) for scored in parts)

    return _out_of_fold(predict, data, folds, runtime.workers, runtime.progress)


def _out_of_fold(
    predict: Callable[[TrainingSet, Iterable[TrainingSet]], Iterator[np.ndarray]],
    data: TrainingSet,
    folds: Folds,
    cores: int,
    progress: Progress,
) -> np.ndarray:
    """What `predict` says of each fold, (..., rows, targets), when it is given the other folds to learn from.

    Folds with the same training rows, such as dev and test, share one fit. Fits run side by side, since linear algebra
    of this size gains little from a second thread.
    """
    fits: dict[bytes, list[Split]] = defaultdict(list)
    for split in folds.splits():
        fits[held_out(data, split).labelled.tobytes()].append(split)
    at_once = max(min(cores, len(fits), _BYTES_IN_FOLDS // data.features.nbytes), 1)

    def fit(splits: list[Split]) -> list[np.ndarray]:
        return list(predict(given_rows(data, splits[0]), (data.rows(split.scored) for split in splits)))

    parts = []
    with threadpool_limits(cores // at_once if at_once > 1 else None), ThreadPoolExecutor(at_once) as threads:
        for done, found in enumerate((threads.map if at_once > 1 else map)(fit, fits.values()), 1):
            parts += found
            progress("Folds", done, len(fits))
    rows = np.concatenate([split.scored for splits in fits.values() for split in splits])
    result = np.zeros((*parts[0].shape[:-2], *data.targets.shape))
    result[..., rows, :] = np.concatenate(parts, axis=-2)
    return result


def without_labels(adapter: Adapter) -> np.ndarray:
    """Probabilities, (rows, classes), after adapting to all rows."""
    return adapter.probabilities(adapter.fit(np.zeros_like(adapter.target.targets)))


def pools(target: TrainingSet, folds: Folds) -> list[np.ndarray]:
    """For each half, the rows whose labels may be used to score it."""
    allowed = (held_out(target, half).labelled for half in folds.halves())
    return [rows[target.labelled[rows]] for rows in allowed]


def random_labels(
    adapter: Adapter, folds: Folds, count: int | None, seed: int = 0, *, validate: bool = True
) -> np.ndarray:
    """Probabilities, (draws, rows, classes), with `count` labels from the other half. All of them are drawn once."""
    rows = pools(adapter.target, folds)
    if count is None or count >= max(map(len, rows)):
        return _with_labels(adapter, folds, rows, validate)[None]
    generators = map(np.random.default_rng, range(seed * DRAWS, (seed + 1) * DRAWS))
    return np.stack(
        [_with_labels(adapter, folds, [g.permutation(r)[:count] for r in rows], validate) for g in generators]
    )


def suggested_labels(adapter: Adapter, folds: Folds, count: int, *, validate: bool = True) -> np.ndarray:
    """Probabilities, (1, rows, classes), with the labels that are suggested in the other half before any is seen."""
    every = np.arange(len(adapter.target))
    chosen = [adapter.suggest(every < 0, np.isin(every, pool), count) for pool in pools(adapter.target, folds)]
    return _with_labels(adapter, folds, [np.array(rows, int) for rows in chosen], validate)[None]


def _with_labels(adapter: Adapter, folds: Folds, chosen: Iterable[np.ndarray], validate: bool) -> np.ndarray:
    result = np.zeros(adapter.target.targets.shape)
    for half, rows in zip(folds.halves(), chosen, strict=True):
        result[half.scored] = adapter.score(half._replace(labelled=rows), validate=validate)
    return result
