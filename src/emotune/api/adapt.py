"""Adapting to a target, from a finished model or from source corpora, and choosing its clips to label."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from emotune.api.adapter import Adapter, classes_for, ridge_scorer
from emotune.api.inputs import READING, Inputs, corpora, corpus
from emotune.api.recognizer import RUNTIME, Recognizer, as_model
from emotune.api.train import fit_model
from emotune.api.training_data import DEFAULT_METHOD, classes_of, labelled_vectors, within_classes
from emotune.api.vectors import feature_set, usable_vectors
from emotune.evaluation.duplicates import duplicate_groups
from emotune.evaluation.results import AdaptationSummary
from emotune.methods.catalog import make_method
from emotune.records.clips import Clip, Corpus, ReadOptions
from emotune.records.errors import CorpusError, OptionError
from emotune.records.files import PathLike
from emotune.records.labels import parse_classes
from emotune.records.runtime import Runtime

Classes = str | Iterable[str] | None
_SOURCE_CLIPS_PICTURED = 1000


def adapt(
    target: Inputs,
    *,
    model: Recognizer | PathLike | None = None,
    source: Inputs | None = None,
    method: str | None = None,
    features: str | None = None,
    classes: Classes = None,
    seed: int = 0,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> Recognizer:
    """A new model for the target, whose clips may have labels or not. Its `summary` says what was done.

    It starts from `model`, or from the `source` corpora, or else from the starter.
    """
    sources = corpora(source, reading)
    if sources and model is not None:
        raise OptionError("Found both a model and source corpora. Give one of the two to start from.")
    names, clips = parse_classes(classes), corpus(target, reading=reading)
    if sources:
        return _from_sources(clips, sources, method or DEFAULT_METHOD, features, names, seed, runtime)
    base = as_model(model)
    if method is not None and method != base.card.method:
        make_method(method)  # Refuses a name that does not exist.
        raise OptionError(
            f"The base model has the method {base.card.method}. For {method}, give corpora with --source."
        )
    if features is not None and feature_set(features, clips, runtime).name != base.card.features.name:
        raise OptionError(
            f"The base model reads {base.card.features.name}. For {features}, give corpora with --source."
        )
    adapter = adapter_for(base, clips, names, runtime)
    return adapter.model([clip.label for clip in adapter.target.clips])


def suggest(
    target: Inputs,
    n: int = 20,
    *,
    model: Recognizer | PathLike | None = None,
    classes: Classes = None,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> list[Clip]:
    """The `n` unlabelled clips most worth labelling, best first, given the labels that the target has."""
    if n < 1:
        raise OptionError(f"Cannot suggest {n} clips. Ask for one or more.")
    clips = corpus(target, reading=reading)
    if all(clip.label is not None for clip in clips.clips):
        raise CorpusError(f"Every clip of {clips.name} has a label already. Add clips with an empty label.")
    adapter = adapter_for(as_model(model), clips, parse_classes(classes), runtime)
    labels = [clip.label for clip in adapter.target.clips]
    copies = duplicate_groups(adapter.target.fingerprints)
    repeats = np.setdiff1d(np.arange(len(copies)), np.unique(copies, return_index=True)[1])
    return [adapter.target.clips[row] for row in adapter.suggest(labels, n, repeats.tolist())]


def adapter_for(base: Recognizer, target: Corpus, classes: tuple[str, ...] | None, runtime: Runtime) -> Adapter:
    ridge_scorer(base)  # Refuses another method before the slow part.
    vectors = usable_vectors(within_classes(target, classes), base.card.features, runtime)
    if classes is not None:
        return Adapter(base, vectors, classes)
    return Adapter(base, vectors, *classes_for(base.classes, [clip.label for clip in vectors.clips]))


def _from_sources(
    target: Corpus,
    sources: list[Corpus],
    method: str,
    features: str | None,
    classes: tuple[str, ...] | None,
    seed: int,
    runtime: Runtime,
) -> Recognizer:
    make_method(method)  # Refuses a wrong name before the slow part.
    chosen = feature_set(features, sources[0], runtime)
    if method == DEFAULT_METHOD:
        # The base learns every class of its corpora, as the starter has: that costs the chosen ones nothing.
        parts = labelled_vectors(sources, None, chosen, runtime)
        base = fit_model(method, chosen, parts, None, classes_of(parts), seed, runtime)
        adapter = adapter_for(base, target, classes, runtime)
        pictured = np.vstack(
            [part.values[:: len(part.clips) * len(parts) // _SOURCE_CLIPS_PICTURED + 1] for part in parts]
        )
        return adapter.model([clip.label for clip in adapter.target.clips], pictured)
    vectors = usable_vectors(within_classes(target, classes), chosen, runtime)
    labels = [clip.label for clip in vectors.clips]
    classes = classes or classes_for([name for each in sources for name in each.classes], labels)[0]
    model = fit_model(
        method, chosen, labelled_vectors(sources, classes, chosen, runtime), vectors, classes, seed, runtime
    )
    step = (
        f"Fitted {method} on the source corpora and {len(labels)} target clips, "
        f"{sum(label is not None for label in labels)} of them labelled. 'emotune evaluate --source' scores this."
    )
    return replace(model, summary=AdaptationSummary(target.name, classes, (step,)))
