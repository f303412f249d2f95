"""Honest scores: of a finished model, of a method within a corpus, or of transfer from other corpora."""

from collections.abc import Iterable
from dataclasses import replace

from emotune.api.inputs import READING, Inputs, corpora, corpus
from emotune.api.recognizer import RUNTIME, Recognizer, as_model
from emotune.api.training_data import DEFAULT_METHOD, within_classes
from emotune.api.trials import Plan, cross_validation, model_trial, transfer_trial
from emotune.api.vectors import feature_set
from emotune.evaluation.results import Evaluation
from emotune.methods.catalog import make_method
from emotune.records.clips import ReadOptions
from emotune.records.errors import CorpusError, OptionError
from emotune.records.files import PathLike
from emotune.records.labels import parse_classes
from emotune.records.runtime import Runtime

Names = str | Iterable[str] | None


def evaluate(
    target: Inputs,
    *,
    model: Recognizer | PathLike | None = None,
    method: Names = None,
    features: Names = None,
    source: Inputs | None = None,
    classes: Names = None,
    folds: int | None = None,
    curve: bool = False,
    cross_corpus: bool = False,
    seed: int = 0,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> Evaluation:
    """Score `model` as it is, or transfer from the `source` corpora, or else cross-validate within the target.

    Several methods or feature sets are compared on the same folds. `folds` overrides the corpus's own. `curve` adds
    the score against the number of labels, adapting from the sources, the model or the starter. `cross_corpus` adds
    the transfer between each two corpora.
    """
    sources, methods, feature_names = corpora(source, reading), _names(method), _names(features)
    if model is not None and (sources or methods or feature_names):
        raise OptionError("A finished model has its own method, features and sources. Give --model or those, not both.")
    whole, names = corpus(target, reading=reading), parse_classes(classes)
    clips = within_classes(whole, names)
    if not clips.classes:
        raise CorpusError(f"{clips.name} has no labels to score against. Label some clips: see 'emotune suggest'.")
    plan = Plan(clips, names, folds, curve, seed, runtime)
    if model is not None or (curve and not (sources or methods or feature_names)):
        return model_trial(plan, as_model(model))
    for name in methods:
        make_method(name)  # Refuses a wrong name before the slow part.
    sets = [feature_set(name, clips, runtime) for name in feature_names] or [feature_set(None, clips, runtime)]
    if curve and not sources:
        raise OptionError("A label curve starts from a base model. Give --source corpora, or leave out the method.")
    trials = [
        transfer_trial(plan, sources, each, methods or [DEFAULT_METHOD], cross_corpus and each is sets[0])
        if sources
        else cross_validation(plan, each, methods or [DEFAULT_METHOD])
        for each in sets
    ]
    return replace(trials[0], scores=tuple(score for trial in trials for score in trial.scores))


def _names(given: Names) -> list[str]:
    listed = [given] if isinstance(given, str) else given or []
    return list(dict.fromkeys(name.strip() for text in listed for name in text.split(",") if name.strip()))
