"""Corpora as the arrays that the papers' experiments run on."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emotune.api.training_data import DEFAULT_METHOD, labelled_vectors
from emotune.api.vectors import feature_set
from emotune.evaluation.duplicates import duplicate_groups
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
    """The labelled, usable clips of one corpus, or of a source and a target."""
    kept = classes or sorted(set.intersection(*(set(corpus.classes) for corpus in corpora)))
    if len(kept) < 2 or not all(set(kept) <= set(corpus.classes) for corpus in corpora):
        found = "; ".join(f"{corpus.name} has {', '.join(corpus.classes) or 'no labels'}" for corpus in corpora)
        needed = ", ".join(classes) if classes else "the same two classes or more"
        raise CorpusError(f"Every corpus needs labelled clips of {needed}, but {found}.")
    chosen = feature_set(features, corpora[0], runtime)
    parts = labelled_vectors(corpora, kept, chosen, runtime)
    groups = duplicate_groups(np.vstack([part.fingerprints for part in parts]))
    recordings = np.split(groups, [len(part.clips) for part in parts[:-1]])
    if len(parts) == 2 and np.isin(recordings[0], recordings[1]).all():
        raise CorpusError(f"Every clip of {corpora[0].name} is also in the target. Give two different corpora.")
    names = [corpus.name for corpus in corpora]
    if len(set(names)) < len(names):
        names = [f"{names[0]} (source)", f"{names[1]} (target)"]
    samples = [
        Sample(name, part.values.astype(np.float32), np.array([c.label for c in part.clips]), part.speakers, ids)
        for name, part, ids in zip(names, parts, recordings, strict=True)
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
