"""The two papers' experiments, from corpora on disk."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from emotune.formats.corpus import read_corpus
from emotune.records.clips import Corpus
from emotune.records.errors import OptionError, require_extra
from emotune.records.files import PathLike
from emotune.records.labels import parse_classes
from emotune.records.runtime import Runtime

if TYPE_CHECKING:
    from emotune.evaluation.papers.results import Reproduction

SEEDS = 3
WIDTHS = (50, 100, 200, 300, 400)
FIGURES = (2, 3, 4, 5)
ALPHAS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
ETAS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
_WIDEST = 8192
_RUNTIME = Runtime()


def reproduce_dbn(
    corpus: PathLike | Corpus,
    *,
    features: str = "prosody204",
    classes: str | Iterable[str] | None = None,
    widths: Sequence[int] = WIDTHS,
    seeds: int = SEEDS,
    default: bool = True,
    runtime: Runtime = _RUNTIME,
) -> Reproduction:
    """Zhang et al.'s Tables 2, 3 and 4, with shared and with separate speakers.

    With `default`, the default method on the default features is scored under the same splits.
    """
    _check_request(seeds, widths=widths)
    from emotune.api.paper_samples import paper_samples
    from emotune.evaluation.papers.dbn import dbn_trials
    from emotune.evaluation.papers.results import Reproduction
    from emotune.evaluation.papers.trials import run_trials

    kept = parse_classes(classes)
    (sample,), features, described = paper_samples([_read(corpus)], features, kept, default, runtime)
    trials = dbn_trials(sample, classes=kept, widths=sorted(set(widths)), seeds=seeds, device=runtime.device)
    return Reproduction("dbn", (sample.name,), features, described, seeds, run_trials(trials, runtime))


def reproduce_sae(
    source: PathLike | Corpus,
    target: PathLike | Corpus,
    *,
    features: str = "emobase988",
    classes: str | Iterable[str] | None = None,
    figures: Collection[int] = FIGURES,
    alphas: Sequence[float] = ALPHAS,
    etas: Sequence[float] = ETAS,
    seeds: int = SEEDS,
    default: bool = True,
    runtime: Runtime = _RUNTIME,
) -> Reproduction:
    """Liang et al.'s Figures 2 to 5. `alphas` are the points of Figure 3, and `etas` those of Figure 4.

    With `default`, the default method on the default features is scored under the same splits.
    """
    _check_request(seeds, figures=figures, alphas=alphas, etas=etas)
    if unknown := set(figures) - set(FIGURES):
        raise OptionError(f"The paper has no results in figure {min(unknown)}. Choose among 2, 3, 4 and 5.")
    from emotune.api.paper_samples import paper_samples
    from emotune.evaluation.papers.results import Reproduction
    from emotune.evaluation.papers.sae import sae_trials
    from emotune.evaluation.papers.splits import TRAINING_SHARE, check_shares
    from emotune.evaluation.papers.trials import run_trials

    for alpha, eta in [*((alpha, 0.0) for alpha in alphas), *((TRAINING_SHARE, eta) for eta in etas)]:
        check_shares(alpha, eta)
    kept = parse_classes(classes)
    samples, features, described = paper_samples([_read(source), _read(target)], features, kept, default, runtime)
    trials = sae_trials(
        *samples,
        classes=kept,
        figures=figures,
        alphas=sorted(set(alphas)),
        etas=sorted(set(etas)),
        seeds=seeds,
        device=runtime.device,
    )
    names = tuple(sample.name for sample in samples)
    return Reproduction("sae", names, features, described, seeds, run_trials(trials, runtime))


def _read(corpus: PathLike | Corpus) -> Corpus:
    return corpus if isinstance(corpus, Corpus) else read_corpus(corpus)


def _check_request(seeds: int, **lists: Collection[float]) -> None:
    require_extra("torch", "Reproducing a paper", "torch")
    if seeds < 1:
        raise OptionError(f"Found {seeds} seeds. Give 1 or more.")
    for name, values in lists.items():
        if not values:
            raise OptionError(f"Found no {name}. Give at least one.")
    if not all(1 <= width <= _WIDEST for width in lists.get("widths", ())):
        raise OptionError(f"Found the widths {lists['widths']}. Give whole numbers from 1 to {_WIDEST}.")
