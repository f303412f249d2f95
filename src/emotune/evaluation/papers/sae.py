"""Liang et al.'s Figures 2 to 5, for any pair of corpora."""

from collections.abc import Collection, Sequence

from emotune.evaluation.papers.grids import TRAINING_SHARE
from emotune.evaluation.papers.results import Cell
from emotune.evaluation.papers.splits import Split, shared_speaker_folds, transfer_split
from emotune.evaluation.papers.trials import Pool, Sample, Trial, default_entry
from emotune.methods.catalog import make_method

_PAPER_CLASSES = {"anger", "happiness", "neutral", "sadness"}
_METHODS = {
    2: ("sae-dnn", "dnn", "sae-svm", "svm", "dbn"),
    3: ("sae-svm", "svm", "coral"),
    4: ("sae-dnn", "dnn", "sae-svm", "svm", "class-sae", "coral"),
    5: ("sae-svm", "svm"),
}
_SETTINGS = {"dbn": {"hidden": (1024,) * 3, "pretrain_epochs": 50, "epochs": 100, "learning_rate": 0.002}}


def sae_trials(
    source: Sample,
    target: Sample,
    *,
    classes: Sequence[str] | None,
    figures: Collection[int],
    alphas: Sequence[float],
    etas: Sequence[float],
    seeds: int,
    device: str,
) -> list[Trial]:
    """The controls are "svm" and "dnn": the same classifiers on z-scores, without the auto-encoder.

    Unless `classes` are given, Figure 5 takes all that the corpora share. The other figures take the paper's four if
    both corpora have them.
    """
    shared = set(source.labels.tolist()) & set(target.labels.tolist())
    usual = classes or (_PAPER_CLASSES if shared >= _PAPER_CLASSES else shared)

    def trial(figure: int, corpus: Sample, setting: float | None, pool: Pool, split: Split, seed: int) -> Trial:
        cell = Cell(f"figure {figure}", corpus.name, "", setting)
        methods = {
            cell._replace(method=name): make_method(name, device=device, seed=seed).set_params(
                **_SETTINGS.get(name, {})
            )
            for name in _METHODS[figure]
        }
        return Trial(pool, split, seed, methods | default_entry(pool, cell))

    trials = []
    for corpus in (source, target) if 2 in figures else ():
        pool = Pool.of([corpus], usual)
        for seed in range(seeds):
            trials += [
                trial(2, corpus, None, pool, fold, seed) for fold in shared_speaker_folds(pool.data.labels, seed)
            ]
    # For each figure: the setting that varies, alpha and eta.
    points: dict[int, list[tuple[float | None, float, float]]] = {
        3: [(alpha, alpha, 0) for alpha in alphas],
        4: [(eta, TRAINING_SHARE, eta) for eta in etas],
        5: [(None, TRAINING_SHARE, TRAINING_SHARE)],
    }
    for figure in sorted(points.keys() & set(figures)):
        pool = Pool.of([source, target], (classes or shared) if figure == 5 else usual)
        for setting, alpha, eta in points[figure]:
            for seed in range(seeds):
                split = transfer_split(pool.data.labels, pool.data.target, alpha, eta, seed)
                trials.append(trial(figure, target, setting, pool, split, seed))
    return trials
