"""The two papers' experiments, from corpora on disk."""

from collections.abc import Collection, Iterable, Sequence

from emotune.api import inputs
from emotune.api.recognizer import RUNTIME
from emotune.evaluation.papers.grids import ALPHAS, ETAS, FIGURES, SEEDS, WIDTHS, check_grids
from emotune.evaluation.papers.results import Reproduction
from emotune.records.clips import Corpus, ReadOptions
from emotune.records.errors import require_extra
from emotune.records.labels import parse_classes
from emotune.records.runtime import Runtime


def reproduce_dbn(
    corpus: inputs.Inputs,
    *,
    features: str | None = None,
    classes: str | Iterable[str] | None = None,
    widths: Sequence[int] = WIDTHS,
    seeds: int = SEEDS,
    default: bool = False,
    reading: ReadOptions = inputs.READING,
    runtime: Runtime = RUNTIME,
) -> Reproduction:
    """Zhang et al.'s Tables 2, 3 and 4, with shared and with separate speakers, on prosody204 unless told otherwise.

    With `default`, the default method on the default features is scored under the same splits.
    """
    check_grids(seeds, widths=widths)
    require_extra("torch", "Reproducing a paper", "torch")
    from emotune.api.paper_samples import paper_samples
    from emotune.evaluation.papers.dbn import dbn_trials
    from emotune.evaluation.papers.trials import run_trials

    read, kept = inputs.corpus(corpus, reading=reading), parse_classes(classes)
    found = paper_samples([read], features or _unless_table("prosody204", read), kept, default, runtime)
    (sample,) = found.samples
    trials = dbn_trials(sample, classes=kept, widths=sorted(set(widths)), seeds=seeds, device=runtime.device)
    return Reproduction("dbn", (sample.name,), found.features, found.default, seeds, run_trials(trials, runtime))


def reproduce_sae(
    source: inputs.Inputs,
    target: inputs.Inputs,
    *,
    features: str | None = None,
    classes: str | Iterable[str] | None = None,
    figures: Collection[int] = FIGURES,
    alphas: Sequence[float] = ALPHAS,
    etas: Sequence[float] = ETAS,
    seeds: int = SEEDS,
    default: bool = True,
    reading: ReadOptions = inputs.READING,
    runtime: Runtime = RUNTIME,
) -> Reproduction:
    """Liang et al.'s Figures 2 to 5, on emobase988 unless told otherwise.

    `alphas` are the points of Figure 3, and `etas` those of Figure 4. With `default`, the default method on the
    default features is scored under the same splits.
    """
    check_grids(seeds, figures=figures, alphas=alphas, etas=etas)
    require_extra("torch", "Reproducing a paper", "torch")
    from emotune.api.paper_samples import paper_samples
    from emotune.evaluation.papers.sae import sae_trials
    from emotune.evaluation.papers.trials import run_trials

    pair, kept = [inputs.corpus(each, reading=reading) for each in (source, target)], parse_classes(classes)
    found = paper_samples(pair, features or _unless_table("emobase988", pair[0]), kept, default, runtime)
    trials = sae_trials(
        *found.samples,
        classes=kept,
        figures=figures,
        alphas=sorted(set(alphas)),
        etas=sorted(set(etas)),
        seeds=seeds,
        device=runtime.device,
    )
    names = tuple(sample.name for sample in found.samples)
    return Reproduction("sae", names, found.features, found.default, seeds, run_trials(trials, runtime))


def _unless_table(features: str, corpus: Corpus) -> str | None:
    return features if corpus.columns is None else None
