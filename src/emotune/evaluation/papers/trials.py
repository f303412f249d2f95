"""Fitting and scoring methods on splits, on all cores."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from sklearn.utils.parallel import Parallel, delayed

from emotune.evaluation.papers.results import DEFAULT_METHOD, Cell, Measurement
from emotune.evaluation.papers.splits import FOLDS, Split
from emotune.methods.base import Method
from emotune.methods.catalog import make_method
from emotune.methods.networks.sae import SparseTransfer
from emotune.methods.scorer import Scorer
from emotune.methods.staged import Representation
from emotune.methods.training_set import UNLABELLED, TrainingSet
from emotune.records.errors import CorpusError
from emotune.records.labels import resting_class
from emotune.records.runtime import Runtime

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    """A labelled corpus as arrays. `labels` and `speakers` are text, and a speaker is "" if unknown.

    `recordings` holds a number for each clip, which copies of one recording share, in any corpus.
    `default_features`, with their number of `views`, are what the default method is given. None leaves it out.
    """

    name: str
    features: np.ndarray
    labels: np.ndarray
    speakers: np.ndarray
    recordings: np.ndarray
    default_features: np.ndarray | None = None
    views: int = 1


@dataclass(frozen=True)
class Pool:
    """The rows that a split numbers: one corpus, or a source followed by a target."""

    classes: tuple[str, ...]
    data: TrainingSet
    default_features: np.ndarray | None
    views: int

    @classmethod
    def of(cls, samples: Sequence[Sample], classes: Collection[str]) -> "Pool":
        classes = tuple(sorted(classes))
        labels = np.concatenate([sample.labels for sample in samples])
        kept = _usable_rows(samples, classes)
        data = TrainingSet(
            np.concatenate([sample.features for sample in samples])[kept],
            np.searchsorted(classes, labels[kept]),
            len(classes),
            np.repeat([0, -1][: len(samples)], [len(sample.labels) for sample in samples])[kept],
            np.concatenate([sample.speakers for sample in samples])[kept],
            resting=resting_class(classes),
        )
        defaults = [sample.default_features for sample in samples if sample.default_features is not None]
        return cls(classes, data, np.concatenate(defaults)[kept] if defaults else None, samples[0].views)


@dataclass(frozen=True)
class Trial:
    """Methods that are fitted on one split."""

    pool: Pool
    split: Split
    seed: int
    methods: Mapping[Cell, Method]

    def confusions(self) -> dict[Cell, np.ndarray]:
        """Counts of (true, predicted) class on the test rows."""
        data, test = self.pool.data, self.split.test
        rows = np.r_[self.split.labelled, self.split.unlabelled]
        labels = np.r_[data.labels[self.split.labelled], np.full(len(self.split.unlabelled), UNLABELLED)]
        code: Representation | None = None
        counts = {}
        for cell, method in self.methods.items():
            features = self.pool.default_features if cell.method == DEFAULT_METHOD else data.features
            assert features is not None
            seen = replace(data, features=features).rows(rows).with_labels(labels)
            if isinstance(method, SparseTransfer):
                code = code or method.represent(seen)  # The SVM and the DNN sit on the same auto-encoder.
                scorer: Scorer = method.build_on(code)
            else:
                scorer = method.build(seen)
            predicted = scorer.probabilities(features[test], data.speakers[test]).argmax(axis=1)
            counts[cell] = np.zeros((data.n_classes, data.n_classes), int)
            np.add.at(counts[cell], (data.labels[test], predicted), 1)
        return counts


def default_entry(pool: Pool, cell: Cell) -> dict[Cell, Method]:
    """The product's default method in the place of `cell`'s, if its features are there."""
    if pool.default_features is None:
        return {}
    return {cell._replace(method=DEFAULT_METHOD): make_method("ridge", views=pool.views)}


def run_trials(trials: Sequence[Trial], runtime: Runtime) -> dict[Cell, Measurement]:
    """Networks this small gain little from threads, so each core gets a process and whole trials."""
    counts: dict[Cell, dict[int, np.ndarray]] = defaultdict(dict)
    classes = {cell: trial.pool.classes for trial in trials for cell in trial.methods}
    runtime.progress("Fitting and scoring", 0, len(trials))
    parallel = Parallel(min(runtime.workers, len(trials)), return_as="generator", batch_size=1)
    results = parallel(delayed(_on_one_thread)(trial) for trial in trials)
    for done, (trial, confusions) in enumerate(zip(trials, results, strict=True), 1):
        for cell, confusion in confusions.items():
            counts[cell][trial.seed] = counts[cell].get(trial.seed, 0) + confusion
        runtime.progress("Fitting and scoring", done, len(trials))
    return {cell: Measurement.from_counts(np.stack([*seeds.values()]), classes[cell]) for cell, seeds in counts.items()}


def _on_one_thread(trial: Trial) -> dict[Cell, np.ndarray]:
    """PyTorch's sums, and so its results, would otherwise depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return trial.confusions()
    finally:
        torch.set_num_threads(threads)


def _usable_rows(samples: Sequence[Sample], classes: Sequence[str]) -> np.ndarray:
    """The clips of these classes, each recording once: a copy of a test clip in training would flatter every method.

    A recording that a corpus labels in two ways is left out, and one that both corpora have stays in the target.
    """
    if len(classes) < 2:
        raise CorpusError("Fewer than two classes have usable clips in every corpus. Run 'emotune check' on each.")
    masks: list[np.ndarray] = []
    taken: set[int] = set()
    for sample in reversed(samples):
        wanted = np.flatnonzero(np.isin(sample.labels, classes))
        copies = defaultdict(list)
        for row in wanted:
            copies[sample.recordings[row]].append(row)
        kept = np.zeros(len(sample.labels), bool)
        for recording, rows in copies.items():
            kept[rows[0]] = recording not in taken and len(set(sample.labels[rows])) == 1
        taken.update(copies)
        if lost := len(wanted) - kept.sum():
            logger.warning("%s: %d clips repeat another recording, and are left out.", sample.name, lost)
        _check_counts(sample.name, sample.labels[kept], classes)
        masks.insert(0, kept)
    return np.concatenate(masks)


def _check_counts(corpus: str, labels: np.ndarray, classes: Sequence[str]) -> None:
    for name in classes:
        if (count := int((labels == name).sum())) < FOLDS:
            raise CorpusError(
                f"{corpus} has {count} usable clips of {name!r}, and the experiments need {FOLDS} of each class. "
                "Label more, or name the classes to keep with --classes."
            )
