"""Fitting a method on labelled corpora."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emotune.dataset import Features, extract, extractor_of, usable_features, within_classes
from emotune.formats.published import recognise
from emotune.methods.base import Method, Sources
from emotune.methods.catalog import method_named
from emotune.methods.duplicates import are_among
from emotune.methods.heads import Base
from emotune.methods.training_set import TrainingSet, joined
from emotune.model import CorpusRecord, FeatureSet, Model, ModelCard, Seen
from emotune.records.clips import Clip, Corpus
from emotune.records.errors import CorpusError
from emotune.records.labels import rare_classes
from emotune.records.runtime import Runtime

# Enough to learn what degradations do, and little beside extracting a large corpus.
_DISTORTED_A_CORPUS, _DISTORTED_IN_ALL = 400, 2000
_CLIPS_A_DISTORTED = 4
# Fewer clips tell neither what varies in ordinary speech nor where most of it lies.
_FEWEST_BACKGROUND_CLIPS = 50


def labelled_features(
    corpora: Sequence[Corpus], classes: Sequence[str] | None, features: FeatureSet, runtime: Runtime
) -> list[Features]:
    """The usable clips of each corpus that have one of `classes` as their label, or any label if that is None."""
    parts = []
    for each in corpora:
        if not each.classes:
            raise CorpusError(
                f"{each.name} has no labels to train on. Add a label column or sort it into a folder for each "
                "class, or use 'emotune adapt', which needs no labels."
            )
        parts.append(within_classes(each.with_clips(clip for clip in each.clips if clip.label is not None), classes))
    return [usable_features(part, features, runtime) for part in parts]


def classes_of(parts: Sequence[Features]) -> tuple[str, ...]:
    return tuple(sorted({name for part in parts for name in part.corpus.classes}))


def train_model(
    name: str,
    parts: Sequence[Features],
    classes: tuple[str, ...],
    seed: int,
    runtime: Runtime,
    background: Features | None = None,
) -> Model:
    """A finished model of the method `name`, on labelled clips of `classes`.

    With a `background` of ordinary speech it models how everyday speech sounds, so raters count even against a label.
    """
    found = classes_of(parts)
    if len(found) < 2 or not set(classes) <= set(found):
        wanted = f"each of {', '.join(classes)}" if len(classes) >= 2 else "at least two classes"
        raise CorpusError(f"Training needs labelled clips of {wanted}, but found {', '.join(found) or 'no labels'}.")
    method = method_named(name, views=parts[0].views, device=runtime.device, seed=seed)
    if background is not None and len(background.clips) < _FEWEST_BACKGROUND_CLIPS:
        raise CorpusError(
            f"The background {background.corpus.name} has {len(background.clips)} clips of speech. "
            f"Give at least {_FEWEST_BACKGROUND_CLIPS}, from many voices and microphones."
        )
    data = source_rows(method, parts, classes, runtime, everyday=background is not None)
    if background is not None:
        data = replace(data, background=background.values.astype(np.float32), rare=rare_classes(classes))
    return _model(name, method.build(data, runtime.progress), parts, classes, background)


def base_model(name: str, parts: Sequence[Features], seed: int, runtime: Runtime) -> Model:
    """What adaptation starts from, in all the corpora's classes. A method that needs their rows keeps them."""
    method, classes = method_named(name, views=parts[0].views, device=runtime.device, seed=seed), classes_of(parts)
    if method.adaptable:
        return train_model(name, parts, classes, seed, runtime)
    return _model(name, Sources(method, source_rows(method, parts, classes, runtime), runtime.progress), parts, classes)


def source_rows(
    method: Method, parts: Sequence[Features], classes: Sequence[str], runtime: Runtime, *, everyday: bool = False
) -> TrainingSet:
    """The corpora as one training set, with what degraded audio does to some clips if the method learns from that.

    A model of `everyday` speech will meet any microphone, so it gets more degraded copies.
    """
    data = joined(*(part.training_set(classes, domain, blend_votes=everyday) for domain, part in enumerate(parts)))
    data, features = replace(data, features=data.features.astype(np.float32, copy=False)), parts[0].feature_set
    if features.columns is not None or not method.uses_distortions:
        return data
    rows, first = [], 0
    for part in parts:
        # Chosen by fingerprint, so that the sample stays when the clips are reordered or relabelled.
        order = np.lexsort(part.fingerprints[:, ::8].T)
        share = len(order) if everyday else -(-len(order) // _CLIPS_A_DISTORTED)
        rows += (first + order[: min(share, _DISTORTED_A_CORPUS, -(-_DISTORTED_IN_ALL // len(parts)))]).tolist()
        first += len(part.clips)
    clips = [clip for part in parts for clip in part.clips]
    found = extract([clips[row] for row in rows], extractor_of(features, runtime), runtime, screen=False, distort=True)
    distorted = np.array(rows)[found.ok]
    return replace(data, distorted=distorted, distortions=found.values[found.ok] - data.features[distorted])


def corpus_record(role: str, whole: Corpus, labelled: int) -> CorpusRecord:
    speakers = {clip.speaker for clip in whole.clips} - {None}
    published = tuple(sorted(set(_published_names(whole.clips)) - {""}))
    return CorpusRecord(role, whole.name, len(whole), labelled, len(speakers), whole.terms, published)


def were_trained_on(model: Model, found: Features) -> np.ndarray:
    """Whether the base was trained on each clip. The starter knows its clips by their names, not by fingerprints."""
    named = [name for record in model.card.history if not record.remembered for name in record.published]
    seen = are_among(found.fingerprints, model.seen.trained)
    return seen | np.isin(_published_names(found.clips), named) if named else seen


def _model(
    name: str, base: Base, parts: Sequence[Features], classes: tuple[str, ...], background: Features | None = None
) -> Model:
    history = tuple(corpus_record("trained", part.corpus, len(part.clips)) for part in parts)
    if background is not None:
        history += (corpus_record("trained", background.corpus, 0),)
    seen = Seen.in_training(np.vstack([part.fingerprints for part in parts]))
    return Model(ModelCard(classes, name, parts[0].feature_set, history), base, classes, seen)


def _published_names(clips: Sequence[Clip]) -> list[str]:
    """The public corpus that each clip is from, or "" if its name does not tell."""
    found = recognise([clip.path for clip in clips]) or [None] * len(clips)
    return [each.layout.name if each else "" for each in found]
