"""Corpora as the arrays that methods are fitted on, and as the history that models keep."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emotune.api.vectors import Vectors, extractor_of, usable_vectors
from emotune.features.extraction import extract
from emotune.formats.published import recognise
from emotune.methods.training_set import UNLABELLED, TrainingSet
from emotune.records.card import FeatureSet, Fitting
from emotune.records.clips import Clip, Corpus
from emotune.records.errors import CorpusError
from emotune.records.labels import resting_class
from emotune.records.runtime import Runtime
from emotune.storage.model_file import Heard

DEFAULT_METHOD = "ridge"
MAX_CLASSES = 100
# Enough to learn what degradations do, and little beside extracting a large corpus.
_DISTORTED_A_CORPUS, _DISTORTED_IN_ALL = 400, 2000


def within_classes(corpus: Corpus, classes: Sequence[str] | None) -> Corpus:
    """Without the clips that are labelled as something else."""
    if classes is None:
        check_class_count(corpus.name, corpus.classes)
        return corpus
    check_class_count("--classes", classes)
    kept = corpus.with_clips(clip for clip in corpus.clips if clip.label is None or clip.label in classes)
    if not kept.clips:
        raise CorpusError(
            f"{corpus.name} has no clips of {', '.join(classes)}, only {', '.join(corpus.classes)}. Change --classes."
        )
    return kept


def check_class_count(name: str, classes: Sequence[str]) -> None:
    if len(classes) > MAX_CLASSES:
        raise CorpusError(
            f"{name} has {len(classes)} different labels, such as {classes[0]!r}, and the limit is {MAX_CLASSES}. "
            "Name the column that holds the classes with --column label=NAME."
        )


def labelled_vectors(
    corpora: Sequence[Corpus], classes: Sequence[str] | None, features: FeatureSet, runtime: Runtime
) -> list[Vectors]:
    parts = []
    for corpus in corpora:
        if not corpus.classes:
            raise CorpusError(
                f"{corpus.name} has no labels to train on. Add a label column or sort it into a folder for each "
                "class, or use 'emotune adapt', which needs no labels."
            )
        labelled = corpus.with_clips(clip for clip in corpus.clips if clip.label is not None)
        parts.append(usable_vectors(within_classes(labelled, classes), features, runtime))
    return parts


def classes_of(parts: Sequence[Vectors]) -> tuple[str, ...]:
    return tuple(sorted({name for part in parts for name in part.corpus.classes}))


def label_numbers(labels: Sequence[str | None], classes: Sequence[str]) -> np.ndarray:
    number: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
    return np.array([number.get(label, UNLABELLED) for label in labels], int)


def training_set(sources: Sequence[Vectors], target: Vectors | None, classes: Sequence[str]) -> TrainingSet:
    parts = [*sources, *([target] if target else [])]
    domains = [*range(len(sources)), *([-1] if target else [])]
    return TrainingSet(
        np.concatenate([part.values for part in parts], dtype=np.float32),
        label_numbers([clip.label for part in parts for clip in part.clips], classes),
        len(classes),
        np.repeat(domains, [len(part.clips) for part in parts]),
        np.concatenate([part.speakers for part in parts]),
        resting=resting_class(classes),
    )


def with_distortions(
    data: TrainingSet, parts: Sequence[Vectors], features: FeatureSet, runtime: Runtime
) -> TrainingSet:
    """Add how degraded audio moves a sample of the clips of `parts`, which are the first rows of `data`."""
    if features.columns is not None:
        return data
    rows, first = [], 0
    for part in parts:
        # Chosen by fingerprint, so that the sample stays when the clips are reordered or relabelled.
        order = np.lexsort(part.fingerprints[:, ::8].T)
        rows += (first + order[: min(_DISTORTED_A_CORPUS, -(-_DISTORTED_IN_ALL // len(parts)))]).tolist()
        first += len(part.clips)
    clips = [clip for part in parts for clip in part.clips]
    found = extract([clips[row] for row in rows], extractor_of(features, runtime), runtime, screen=False, distort=True)
    distorted = np.array(rows)[found.ok]
    return replace(data, distorted=distorted, distortions=found.values[found.ok] - data.features[distorted])


def fitting(role: str, corpus: Corpus, labelled: int) -> Fitting:
    speakers = {clip.speaker for clip in corpus.clips} - {None}
    published = tuple(sorted(set(published_names(corpus.clips)) - {""}))
    return Fitting(role, corpus.name, len(corpus), labelled, len(speakers), corpus.terms, published)


def published_names(clips: Sequence[Clip]) -> list[str]:
    """The public corpus that each clip is from, or "" if its name does not tell."""
    found = recognise([clip.path for clip in clips]) or [None] * len(clips)
    return [each.layout.name if each else "" for each in found]


def also_heard(heard: Heard | None, fingerprints: np.ndarray, labelled: np.ndarray) -> Heard:
    new = Heard(fingerprints[labelled], fingerprints[~labelled])
    return new if heard is None else Heard(*map(np.vstack, zip(heard, new, strict=True)))
