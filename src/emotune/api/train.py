"""Fitting a method on corpora."""

from collections.abc import Iterable, Sequence

import numpy as np

from emotune.api.inputs import READING, Inputs, corpus
from emotune.api.recognizer import RUNTIME, Recognizer
from emotune.api.training_data import (
    DEFAULT_METHOD,
    also_heard,
    classes_of,
    fitting,
    labelled_vectors,
    training_set,
    with_distortions,
)
from emotune.api.vectors import Vectors, feature_set
from emotune.methods.catalog import make_method
from emotune.records.card import FeatureSet, ModelCard
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError
from emotune.records.labels import parse_classes
from emotune.records.runtime import Runtime


def train(
    *corpora: Inputs,
    method: str = DEFAULT_METHOD,
    features: str | None = None,
    classes: str | Iterable[str] | None = None,
    seed: int = 0,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> Recognizer:
    """Train on the labelled clips of one or more corpora. The model owes nothing to the starter or its terms."""
    make_method(method)  # Refuses a wrong name before the slow part.
    sources = [corpus(each, reading=reading) for each in corpora or [[]]]
    chosen, names = feature_set(features, sources[0], runtime), parse_classes(classes)
    parts = labelled_vectors(sources, names, chosen, runtime)
    return fit_model(method, chosen, parts, None, names or classes_of(parts), seed, runtime)


def fit_model(
    method: str,
    features: FeatureSet,
    sources: Sequence[Vectors],
    target: Vectors | None,
    classes: tuple[str, ...],
    seed: int,
    runtime: Runtime,
) -> Recognizer:
    parts = [*sources, *([target] if target else [])]
    found = classes_of(parts)
    if len(found) < 2 or not set(classes) <= set(found):
        wanted = f"each of {', '.join(classes)}" if len(classes) >= 2 else "at least two classes"
        raise CorpusError(f"Training needs labelled clips of {wanted}, but found {', '.join(found) or 'no labels'}.")
    data = training_set(sources, target, classes)
    if method == DEFAULT_METHOD:
        data = with_distortions(data, sources, features, runtime)
    scorer = make_method(method, views=features.views, device=runtime.device, seed=seed).build(data, runtime.progress)
    history = [fitting("trained", part.corpus, len(part.clips)) for part in sources]
    if target:
        history.append(fitting("adapted", target.corpus, int((data.labelled & data.target).sum())))
    heard = also_heard(None, np.vstack([part.fingerprints for part in parts]), data.labelled)
    return Recognizer(ModelCard(classes, method, features, tuple(history)), scorer, heard)
