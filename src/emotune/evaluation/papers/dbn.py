"""Zhang et al.'s Tables 2, 3 and 4, with the paper's folds and with speakers kept apart."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from emotune.evaluation.papers.results import Cell
from emotune.evaluation.papers.splits import separate_speaker_folds, shared_speaker_folds
from emotune.evaluation.papers.trials import Pool, Sample, Trial, default_entry
from emotune.methods.base import Method
from emotune.methods.knn import Knn
from emotune.methods.networks.dbn import Dbn
from emotune.methods.rbf import RbfNetwork
from emotune.methods.svm import Svm

logger = logging.getLogger(__name__)


def dbn_trials(
    sample: Sample, *, classes: Sequence[str] | None, widths: Sequence[int], seeds: int, device: str
) -> list[Trial]:
    """Each DBN comes with its control, "mlp": the same network without pre-training."""
    pool = Pool.of([sample], classes or set(sample.labels.tolist()))
    speakers = set(pool.data.speakers)
    if not (apart := len(speakers) > 1 and "" not in speakers):
        logger.warning(
            "%s: speakers cannot be kept apart. That needs two or more, and an id on every clip.", sample.name
        )
    trials = []
    for seed in range(seeds):
        folds = {"shared speakers": shared_speaker_folds(pool.data.labels, seed)}
        if apart:
            folds["separate speakers"] = separate_speaker_folds(pool.data.speakers, seed)
        for experiment, splits in folds.items():
            methods: dict[Cell, Method] = {}
            for width in widths:
                network = Dbn(hidden=(width, width), device=device, random_state=seed)
                methods[Cell(experiment, sample.name, "dbn", width)] = network
                methods[Cell(experiment, sample.name, "mlp", width)] = replace(network, pretrain_epochs=0)
            baselines = {"rbf": RbfNetwork(random_state=seed), "knn": Knn(), "svm": Svm(kernel="linear", C=1.0)}
            methods |= {Cell(experiment, sample.name, name): method for name, method in baselines.items()}
            methods |= default_entry(pool, Cell(experiment, sample.name, ""))
            trials += [Trial(pool, split, seed, methods) for split in splits]
    return trials
