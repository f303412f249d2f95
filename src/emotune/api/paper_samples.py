"""Corpora as the arrays that the papers' experiments run on."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emotune.api.training_data import DEFAULT_METHOD, labelled_vectors
from emotune.api.vectors import Vectors, feature_set
from emotune.evaluation.duplicates import are_among, duplicate_groups
from emotune.evaluation.papers.trials import Sample
from emotune.features.catalog import DEFAULT_FEATURES, get_extractor
from emotune.features.extraction import extract
from emotune.records.clips import Corpus
from emotune.records.errors import CorpusError, ModelError
from emotune.records.runtime import Runtime

logger = logging.getLogger(__name__)


class Samples(NamedTuple):
    """`features` names what was extracted, and `default` describes the default method if it can run."""

    samples: list[Sample]
    features: str
    default: str | None


def paper_samples(
    corpora: Sequence[Corpus], features: str | None, classes: Sequence[str] | None, default: bool, runtime: Runtime
) -> Samples:
    """The labelled, usable clips of one corpus, or of a source and a target. No recording is kept twice."""
    kept = classes or sorted(set.intersection(*(set(corpus.classes) for corpus in corpora)))
    if len(kept) < 2 or not all(set(kept) <= set(corpus.classes) for corpus in corpora):
        found = "; ".join(f"{corpus.name} has {', '.join(corpus.classes) or 'no labels'}" for corpus in corpora)
        needed = ", ".join(classes) if classes else "the same two classes or more"
        raise CorpusError(f"Every corpus needs labelled clips of {needed}, but {found}.")
    chosen = feature_set(features, corpora[0], runtime)
    parts = _without_copies(labelled_vectors(corpora, kept, chosen, runtime))
    names = [corpus.name for corpus in corpora]
    if len(set(names)) < len(names):
        names = [f"{names[0]} (source)", f"{names[1]} (target)"]
    samples = [
        Sample(name, part.values.astype(np.float32), np.array([clip.label for clip in part.clips]), part.speakers)
        for name, part in zip(names, parts, strict=True)
    ]
    if not default or chosen.columns is not None:
        return Samples(samples, chosen.name, None)
    try:
        extractor = get_extractor(DEFAULT_FEATURES, runtime.device)
        vectors = [extract(part.clips, extractor, runtime).values.astype(np.float32) for part in parts]
    except ModelError as error:  # The papers' own features need no download, so their experiments go ahead.
        logger.warning("The default method is left out. %s", error)
        return Samples(samples, chosen.name, None)
    samples = [
        replace(sample, default_features=values, views=extractor.views)
        for sample, values in zip(samples, vectors, strict=True)
    ]
    return Samples(samples, chosen.name, f"{DEFAULT_METHOD} on {extractor.name}")


def _without_copies(parts: Sequence[Vectors]) -> list[Vectors]:
    """A copy of a test clip among the training clips would flatter every method. The last corpus is the target."""
    unique = []
    for part in parts:
        first = np.zeros(len(part.clips), bool)
        first[np.unique(duplicate_groups(part.fingerprints), return_index=True)[1]] = True
        if part is not parts[-1]:
            first &= ~are_among(part.fingerprints, parts[-1].fingerprints)
        if not first.any():
            raise CorpusError(f"Every clip of {part.corpus.name} is also in the target. Give two different corpora.")
        if not first.all():
            logger.warning("%s: %d clips repeat another recording, and are left out.", part.corpus.name, sum(~first))
        unique.append(part.rows(first))
    return unique
