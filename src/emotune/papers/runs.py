"""Fitting and scoring the papers' methods on their splits, on all cores."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from sklearn.utils.parallel import Parallel, delayed

from emotune.dataset import Features
from emotune.methods.adapter import Split
from emotune.methods.base import Method
from emotune.methods.catalog import DEFAULT_METHOD, make_method
from emotune.methods.duplicates import duplicate_groups
from emotune.methods.heads import Head
from emotune.methods.networks.sae import SparseTransfer
from emotune.methods.staged import Representation
from emotune.methods.training_set import TrainingSet, joined
from emotune.papers.grids import FOLDS
from emotune.papers.results import DEFAULT_ROW, Cell, Measurement
from emotune.records.errors import CorpusError
from emotune.records.runtime import Runtime
from emotune.scoring.metrics import Score
from emotune.scoring.protocols import given_rows

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """Methods that are fitted on one split. `default` is `data` in the default method's features, if that is run."""

    classes: tuple[str, ...]
    data: TrainingSet
    default: TrainingSet | None
    split: Split
    seed: int
    methods: Mapping[Cell, Method]

    def probabilities(self) -> dict[Cell, np.ndarray]:
        """Each method's, shaped (scored rows, classes)."""
        code: Representation | None = None
        found = {}
        for cell, method in self.methods.items():
            data = self.default if self.default and cell.method == DEFAULT_ROW else self.data
            if isinstance(method, SparseTransfer):
                # The SVM and the DNN sit on the same auto-encoder.
                code = code or method.represent(given_rows(data, self.split))
                head: Head = method.build_on(code)
            else:
                head = method.build(given_rows(data, self.split))
            found[cell] = head.probabilities(data.features[self.split.scored], data.speakers[self.split.scored])
        return found


# Makes a run on the rows of `runs_on` from a split, a seed and the methods. Its cell names the default method's place.
RunMaker = Callable[[Split, int, dict[Cell, Method], Cell], Run]


def runs_on(
    parts: Sequence[Features], defaults: Sequence[Features], classes: Collection[str]
) -> tuple[TrainingSet, RunMaker]:
    """The rows of one corpus, or of a source followed by a target, and a function that makes runs on them.

    `defaults` are the same clips in the default method's features, or none if it is not run.
    """
    names = tuple(sorted(classes))
    kept = _usable_rows(parts, names)

    def rows(corpora: Sequence[Features]) -> TrainingSet:
        data = joined(*(part.training_set(names, domain) for part, domain in zip(corpora, (0, -1), strict=False)))
        return replace(data, features=data.features.astype(np.float32), fingerprints=None).rows(kept)

    data, default = rows(parts), rows(defaults) if defaults else None

    def run(split: Split, seed: int, methods: dict[Cell, Method], cell: Cell) -> Run:
        ours = {cell._replace(method=DEFAULT_ROW): make_method(DEFAULT_METHOD, views=d.views) for d in defaults[:1]}
        return Run(names, data, default, split, seed, methods | ours)

    return data, run


def measure(runs: Sequence[Run], runtime: Runtime) -> dict[Cell, Measurement]:
    """Networks this small gain little from threads, so each core gets a process and whole runs."""
    folds: dict[Cell, dict[int, list[tuple[Run, np.ndarray]]]] = defaultdict(lambda: defaultdict(list))
    runtime.progress("Fitting and scoring", 0, len(runs))
    parallel = Parallel(min(runtime.workers, len(runs)), return_as="generator", batch_size=1)
    for done, (run, found) in enumerate(zip(runs, parallel(map(delayed(_on_one_thread), runs)), strict=True), 1):
        for cell, probabilities in found.items():
            folds[cell][run.seed].append((run, probabilities))
        runtime.progress("Fitting and scoring", done, len(runs))
    return {
        cell: Measurement.over_seeds([_pooled(cell, each) for each in seeds.values()]) for cell, seeds in folds.items()
    }


def _pooled(cell: Cell, folds: Sequence[tuple[Run, np.ndarray]]) -> Score:
    run = folds[0][0]
    rows, probabilities = np.concatenate([each.split.scored for each, _ in folds]), np.vstack([p for _, p in folds])
    return Score(cell.method, cell.experiment, run.classes, run.data.labels[rows], probabilities[None], rows)


def _on_one_thread(run: Run) -> dict[Cell, np.ndarray]:
    """PyTorch's sums, and so its results, would otherwise depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return run.probabilities()
    finally:
        torch.set_num_threads(threads)


def _usable_rows(parts: Sequence[Features], classes: Sequence[str]) -> np.ndarray:
    """A mask of the clips of these classes, each recording once, since the papers' splits go by clip.

    A recording that a corpus labels in two ways is left out, and one that both corpora have stays in the target.
    """
    if len(classes) < 2:
        raise CorpusError("Fewer than two classes have usable clips in every corpus. Run 'emotune check' on each.")
    groups = duplicate_groups(np.vstack([part.fingerprints for part in parts]))
    masks: list[np.ndarray] = []
    taken: set[int] = set()
    for part, recordings in reversed(list(zip(parts, np.split(groups, [len(parts[0].clips)]), strict=False))):
        labels = np.array(part.labels)
        wanted = np.flatnonzero(np.isin(labels, classes))
        copies = defaultdict(list)
        for row in wanted:
            copies[recordings[row]].append(row)
        kept = np.zeros(len(labels), bool)
        for recording, rows in copies.items():
            kept[rows[0]] = recording not in taken and len(set(labels[rows])) == 1
        taken.update(copies)
        if lost := len(wanted) - kept.sum():
            logger.warning("%s: %d clips repeat another recording, and are left out.", part.corpus.name, lost)
        _check_counts(part.corpus.name, labels[kept], classes)
        masks.insert(0, kept)
    return np.concatenate(masks)


def _check_counts(corpus: str, labels: np.ndarray, classes: Sequence[str]) -> None:
    for name in classes:
        if (count := int((labels == name).sum())) < FOLDS:
            raise CorpusError(
                f"{corpus} has {count} usable clips of {name!r}, and the experiments need {FOLDS} of each class. "
                "Label more, or name the classes to keep with --classes."
            )
