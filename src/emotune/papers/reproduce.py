"""The two papers' experiments, from corpora on disk."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

from emotune import inputs
from emotune.dataset import Features, extract, feature_set
from emotune.features.extractor import DEFAULT_FEATURES, get_extractor
from emotune.methods.catalog import DEFAULT_METHOD
from emotune.methods.duplicates import are_among
from emotune.papers.grids import ALPHAS, ETAS, FIGURES, SEEDS, WIDTHS, check_grids
from emotune.papers.results import Cell, Measurement, Reproduction
from emotune.records.clips import READING, Corpus, ReadOptions
from emotune.records.errors import CorpusError, ModelError, require_extra
from emotune.records.labels import Classes, parse_classes
from emotune.records.runtime import RUNTIME, Runtime
from emotune.scoring.folds import shared_classes
from emotune.training import labelled_features

logger = logging.getLogger(__name__)


def reproduce_dbn(
    corpus: inputs.Inputs,
    *,
    features: str | None = None,
    classes: Classes = None,
    widths: Sequence[int] = WIDTHS,
    seeds: int = SEEDS,
    default: bool = False,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> Reproduction:
    """Zhang et al.'s Tables 2, 3 and 4, with shared and with separate speakers, on prosody204 unless told otherwise.

    With `default`, the default method on the default features is scored under the same splits.
    """
    check_grids(seeds, widths=widths)
    require_extra("torch", "Reproducing a paper", "torch")
    from emotune.papers.experiments import dbn_runs
    from emotune.papers.runs import measure

    read, kept = inputs.corpus(corpus, reading=reading), parse_classes(classes)
    parts, defaults = _features([read], features or _unless_table("prosody204", read), kept, default, runtime)
    runs = dbn_runs(parts[0], defaults, classes=kept, widths=sorted(set(widths)), seeds=seeds, device=runtime.device)
    return _result("dbn", parts, defaults, seeds, measure(runs, runtime))


def reproduce_sae(
    source: inputs.Inputs,
    target: inputs.Inputs,
    *,
    features: str | None = None,
    classes: Classes = None,
    figures: Collection[int] = FIGURES,
    alphas: Sequence[float] = ALPHAS,
    etas: Sequence[float] = ETAS,
    seeds: int = SEEDS,
    default: bool = True,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> Reproduction:
    """Liang et al.'s Figures 2 to 5, on emobase988 unless told otherwise.

    `alphas` are the points of Figure 3, and `etas` those of Figure 4. With `default`, the default method on the
    default features is scored under the same splits.
    """
    check_grids(seeds, figures=figures, alphas=alphas, etas=etas)
    require_extra("torch", "Reproducing a paper", "torch")
    from emotune.papers.experiments import sae_runs
    from emotune.papers.runs import measure

    pair, kept = [inputs.corpus(each, reading=reading) for each in (source, target)], parse_classes(classes)
    parts, defaults = _features(pair, features or _unless_table("emobase988", pair[0]), kept, default, runtime)
    runs = sae_runs(
        parts,
        defaults,
        classes=kept,
        figures=figures,
        alphas=sorted(set(alphas)),
        etas=sorted(set(etas)),
        seeds=seeds,
        device=runtime.device,
    )
    return _result("sae", parts, defaults, seeds, measure(runs, runtime))


def _unless_table(features: str, corpus: Corpus) -> str | None:
    return features if corpus.columns is None else None


def _features(
    corpora: Sequence[Corpus], features: str | None, classes: Sequence[str] | None, default: bool, runtime: Runtime
) -> tuple[list[Features], list[Features]]:
    """The labelled, usable clips of each corpus, in the paper's features and, if asked, in the default method's."""
    kept = shared_classes(corpora, classes)
    chosen = feature_set(features, corpora[0], runtime)
    parts = labelled_features(corpora, kept, chosen, runtime)
    if len(parts) == 2 and are_among(parts[0].fingerprints, parts[1].fingerprints).all():
        raise CorpusError(f"Every clip of {corpora[0].name} is also in the target. Give two different corpora.")
    if len(parts) == 2 and corpora[0].name == corpora[1].name:
        sides = zip(parts, ("source", "target"), strict=True)
        parts = [
            replace(part, corpus=replace(part.corpus, name=f"{part.corpus.name} ({side})")) for part, side in sides
        ]
    if not default or chosen.columns is not None:
        return parts, []
    try:
        extractor = get_extractor(DEFAULT_FEATURES, runtime.device)
        return parts, [extract(part.corpus, extractor, runtime, screen=False) for part in parts]
    except ModelError as error:  # The papers' own features need no download, so their experiments go ahead.
        logger.warning("The default method is left out. %s", error)
        return parts, []


def _result(
    paper: Literal["sae", "dbn"],
    parts: list[Features],
    defaults: list[Features],
    seeds: int,
    found: dict[Cell, Measurement],
) -> Reproduction:
    default = f"{DEFAULT_METHOD} on {defaults[0].name}" if defaults else None
    return Reproduction(paper, tuple(part.corpus.name for part in parts), parts[0].name, default, seeds, found)
