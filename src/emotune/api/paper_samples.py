"""Corpora as the arrays that the papers' experiments run on."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emotune.evaluation.papers.trials import Sample
from emotune.features.catalog import DEFAULT_FEATURES, get_extractor
from emotune.features.extraction import extract
from emotune.features.extractor import Extractor
from emotune.records.clips import Clip, Corpus
from emotune.records.errors import CorpusError, ModelError
from emotune.records.runtime import Runtime

logger = logging.getLogger(__name__)


class Samples(NamedTuple):
    """`features` and `default` say in words what was extracted, and what the default method is if it can run."""

    samples: list[Sample]
    features: str
    default: str | None


def paper_samples(
    corpora: Sequence[Corpus], features: str, classes: Sequence[str] | None, default: bool, runtime: Runtime
) -> Samples:
    """The labelled, usable clips of one corpus, or of a source and a target. No recording is kept twice."""
    if len({corpus.columns for corpus in corpora}) > 1:
        raise CorpusError(
            f"{corpora[0].name} and {corpora[1].name} cannot be compared. "
            "Give audio for both, or two feature tables with the same columns."
        )
    kept = set(classes or set.intersection(*(set(corpus.classes) for corpus in corpora)))
    if len(kept) < 2 or not all(kept <= set(corpus.classes) for corpus in corpora):
        found = "; ".join(f"{corpus.name} has {', '.join(corpus.classes) or 'no labels'}" for corpus in corpora)
        needed = f"the classes {', '.join(classes)}" if classes else "the same two classes or more"
        raise CorpusError(f"Every corpus needs labelled clips of {needed}, but {found}.")
    tables = corpora[0].columns is not None
    extractor = None if tables else get_extractor(features, runtime.device)
    default_extractor = _default_extractor(runtime) if default and not tables else None
    samples: list[Sample] = []
    seen: set[bytes] = set()
    for corpus in reversed(corpora):  # The target comes first, so that it keeps a recording that both have.
        clips = [clip for clip in corpus.clips if clip.label in kept]
        clips, values = _first_copies(corpus.name, *_usable(corpus.name, clips, extractor, runtime), seen)
        sample = Sample(
            corpus.name, values, np.array([clip.label for clip in clips]), np.array([c.speaker or "" for c in clips])
        )
        if default_extractor:
            vectors = extract(clips, default_extractor, runtime).values.astype(np.float32)
            sample = replace(sample, default_features=vectors, views=default_extractor.views)
        samples.insert(0, sample)
    if len(samples) == 2 and samples[0].name == samples[1].name:
        samples = [replace(s, name=f"{s.name} ({role})") for s, role in zip(samples, ("source", "target"), strict=True)]
    return Samples(
        samples,
        extractor.name if extractor else "the columns of the table",
        f"ridge on {default_extractor.name}" if default_extractor else None,
    )


def _default_extractor(runtime: Runtime) -> Extractor | None:
    """The papers' own features need no download, so their experiments go ahead without one."""
    try:
        extractor = get_extractor(DEFAULT_FEATURES, runtime.device)
        extractor.prepare(runtime.progress)
    except ModelError as error:
        logger.warning("The default method is left out. %s", error)
        return None
    return extractor


def _usable(
    name: str, clips: list[Clip], extractor: Extractor | None, runtime: Runtime
) -> tuple[list[Clip], np.ndarray]:
    if extractor is None:
        return clips, np.array([clip.vector for clip in clips])
    found = extract(clips, extractor, runtime)
    if len(failed := np.flatnonzero(~found.ok)):
        cause = found.errors[failed[0]] or f"{clips[failed[0]].path} holds no speech."
        logger.warning("%s: %d of %d clips cannot be used. The first: %s", name, len(failed), len(clips), cause)
    return [clip for clip, ok in zip(clips, found.ok, strict=True) if ok], found.values[found.ok]


def _first_copies(name: str, clips: list[Clip], values: np.ndarray, seen: set[bytes]) -> tuple[list[Clip], np.ndarray]:
    """A copy of a test clip among the training clips would flatter every method."""
    rows = []
    for row, vector in enumerate(values):
        if (key := vector.tobytes()) not in seen:
            seen.add(key)
            rows.append(row)
    if clips and not rows:
        raise CorpusError(f"Every clip of {name} is also in the target. Give two different corpora.")
    if len(rows) < len(clips):
        logger.warning("%s: %d clips repeat another recording, and are left out.", name, len(clips) - len(rows))
    return [clips[row] for row in rows], values[rows]
