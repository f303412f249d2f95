"""The papers' experiments: how each divides the clips, and which methods it runs on them."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedKFold

from emotune.dataset import Features
from emotune.methods.adapter import Split
from emotune.methods.base import Method
from emotune.methods.catalog import make_method
from emotune.methods.knn import Knn
from emotune.methods.networks.dbn import Dbn
from emotune.methods.rbf import RbfNetwork
from emotune.methods.svm import Svm
from emotune.papers.grids import FOLDS, TRAINING_SHARE
from emotune.papers.results import Cell
from emotune.papers.runs import Run, runs_on
from emotune.records.errors import OptionError

logger = logging.getLogger(__name__)
_PAPER_CLASSES = {"anger", "happiness", "neutral", "sadness"}
_METHODS = {
    2: ("sae-dnn", "dnn", "sae-svm", "svm", "dbn"),
    3: ("sae-svm", "svm", "coral"),
    4: ("sae-dnn", "dnn", "sae-svm", "svm", "class-sae", "coral"),
    5: ("sae-svm", "svm"),
}
_SETTINGS = {"dbn": {"hidden": (1024,) * 3, "pretrain_epochs": 50, "epochs": 100, "learning_rate": 0.002}}


def shared_speaker_folds(labels: np.ndarray, seed: int) -> list[Split]:
    """Both papers' cross-validation: five random folds, here with the classes spread evenly."""
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(labels, labels)
    return [Split(train, train[:0], test) for train, test in folds]


def separate_speaker_folds(speakers: np.ndarray, seed: int) -> list[Split]:
    """Five random groups of speakers, or one for each if there are fewer."""
    folds = GroupKFold(min(FOLDS, len(set(speakers))), shuffle=True, random_state=seed).split(speakers, groups=speakers)
    return [Split(train, train[:0], test) for train, test in folds]


def transfer_split(labels: np.ndarray, target: np.ndarray, alpha: float, eta: float, seed: int) -> Split:
    """Steps 1, 2 and 6 of Liang et al. Every source row is labelled, and half of the target is the test set.

    `alpha` of the whole target may be seen, and `eta` of it, from among those clips, has labels. For one seed the test
    set is always the same, and a larger share holds all of a smaller one.
    """
    if not 0 <= eta <= alpha <= TRAINING_SHARE:
        raise OptionError(
            f"Found alpha {alpha} and eta {eta}. Both are shares of the target corpus, half of which is the test set, "
            f"so keep 0 <= eta <= alpha <= {TRAINING_SHARE}."
        )
    rows = np.flatnonzero(target)
    rows = rows[_evenly_mixed(labels[rows], np.random.default_rng(seed))]
    labelled, seen, training = (round(share * len(rows)) for share in (eta, alpha, TRAINING_SHARE))
    return Split(np.r_[np.flatnonzero(~target), rows[:labelled]], rows[labelled:seen], rows[training:])


def _evenly_mixed(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order in which every stretch holds the classes in the proportions of the whole."""
    places = np.empty(len(labels))
    for label in np.unique(labels):
        count = int((labels == label).sum())
        places[labels == label] = (rng.permutation(count) + rng.random()) / count
    return np.argsort(places)


def dbn_runs(
    part: Features,
    defaults: Sequence[Features],
    *,
    classes: Sequence[str] | None,
    widths: Sequence[int],
    seeds: int,
    device: str,
) -> list[Run]:
    """Zhang et al.'s Tables 2, 3 and 4, with the paper's folds and with speakers kept apart.

    Each DBN comes with its control, "mlp": the same network without pre-training.
    """
    name, (data, run) = part.corpus.name, runs_on([part], defaults, classes or part.corpus.classes)
    if not (apart := len(set(data.speakers)) > 1 and "" not in data.speakers):
        logger.warning("%s: speakers cannot be kept apart. That needs two or more, and an id on every clip.", name)
    runs = []
    for seed in range(seeds):
        folds = {"shared speakers": shared_speaker_folds(data.labels, seed)}
        if apart:
            folds["separate speakers"] = separate_speaker_folds(data.speakers, seed)
        for experiment, splits in folds.items():
            methods: dict[Cell, Method] = {}
            for width in widths:
                network = Dbn(hidden=(width, width), device=device, random_state=seed)
                methods[Cell(experiment, name, "dbn", width)] = network
                methods[Cell(experiment, name, "mlp", width)] = replace(network, pretrain_epochs=0)
            baselines = {"rbf": RbfNetwork(random_state=seed), "knn": Knn(), "svm": Svm(kernel="linear", C=1.0)}
            methods |= {Cell(experiment, name, key): method for key, method in baselines.items()}
            runs += [run(split, seed, methods, Cell(experiment, name, "")) for split in splits]
    return runs


def sae_runs(
    pair: Sequence[Features],
    defaults: Sequence[Features],
    *,
    classes: Sequence[str] | None,
    figures: Collection[int],
    alphas: Sequence[float],
    etas: Sequence[float],
    seeds: int,
    device: str,
) -> list[Run]:
    """Liang et al.'s Figures 2 to 5, from the first corpus of the pair to the second.

    The controls are "svm" and "dnn": the same classifiers on z-scores, without the auto-encoder. Unless `classes` are
    given, Figure 5 takes all that the corpora share. The other figures take the paper's four if both corpora have them.
    """
    shared = set(pair[0].corpus.classes) & set(pair[1].corpus.classes)
    usual = classes or (_PAPER_CLASSES if shared >= _PAPER_CLASSES else shared)

    def entries(figure: int, part: Features, setting: float | None, seed: int) -> tuple[dict[Cell, Method], Cell]:
        cell = Cell(f"figure {figure}", part.corpus.name, "", setting)
        made = {name: make_method(name, device=device, seed=seed) for name in _METHODS[figure]}
        return {cell._replace(method=name): m.set_params(**_SETTINGS.get(name, {})) for name, m in made.items()}, cell

    runs = []
    for place, part in enumerate(pair if 2 in figures else ()):
        data, run = runs_on([part], defaults[place : place + 1], usual)
        for seed in range(seeds):
            runs += [run(fold, seed, *entries(2, part, None, seed)) for fold in shared_speaker_folds(data.labels, seed)]
    # For each figure: the setting that varies, alpha and eta.
    points: dict[int, list[tuple[float | None, float, float]]] = {
        3: [(alpha, alpha, 0) for alpha in alphas],
        4: [(eta, TRAINING_SHARE, eta) for eta in etas],
        5: [(None, TRAINING_SHARE, TRAINING_SHARE)],
    }
    for figure in sorted(points.keys() & set(figures)):
        data, run = runs_on(pair, defaults, (classes or shared) if figure == 5 else usual)
        for (setting, alpha, eta), seed in product(points[figure], range(seeds)):
            split = transfer_split(data.labels, data.target, alpha, eta, seed)
            runs.append(run(split, seed, *entries(figure, pair[1], setting, seed)))
    return runs
