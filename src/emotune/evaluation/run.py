"""Honest scores: of a finished model, of a method within a corpus, or of transfer from other corpora."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from emotune.dataset import Features, feature_set, features_of, usable, within_classes
from emotune.evaluation.results import AlertScore, CrossCorpus, CurvePoint, Evaluation, RatingEvaluation
from emotune.evaluation.scoresheet import Scoresheet
from emotune.evaluation.transfer import Transfer
from emotune.inputs import Inputs, corpora, corpus
from emotune.methods.catalog import DEFAULT_METHOD, method_named
from emotune.methods.duplicates import are_among
from emotune.model import FeatureSet, Model
from emotune.model_file import as_model
from emotune.ratings import RATING_METHOD, check_no_class_options, rated_clips, rating_adapter, train_ratings
from emotune.records.choices import Choices, parse_choices
from emotune.records.clips import READING, Corpus, ReadOptions
from emotune.records.errors import CorpusError, OptionError
from emotune.records.files import PathLike
from emotune.records.labels import Classes, parse_classes
from emotune.records.runtime import RUNTIME, Runtime
from emotune.scoring import protocols
from emotune.scoring.folds import NEVER_SCORED, Folds
from emotune.training import base_model, classes_of, labelled_features, source_rows

_FEW_LABELS = 20
_DRAWN = f"Scores with random labels are the mean of {protocols.DRAWS} draws."


def evaluate(
    target: Inputs,
    *,
    model: Model | PathLike | None = None,
    method: Choices = None,
    features: Choices = None,
    source: Inputs | None = None,
    classes: Classes = None,
    ratings: str | Sequence[str] | None = None,
    folds: int | None = None,
    curve: bool = False,
    cross_corpus: bool = False,
    seed: int = 0,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> Evaluation | RatingEvaluation:
    """Score `model` as it is, or transfer from the `source` corpora, or else cross-validate within the target.

    Several methods or feature sets are compared on the same folds. `folds` overrides the corpus's own. `curve` adds
    the score against the number of labels, adapting from the sources, the model or the starter. `cross_corpus` adds
    the transfer between each two corpora. A method may be a scikit-learn classifier, and a feature set a function from
    16 kHz samples to a vector. `ratings` names columns of continuous targets, which are scored by CCC.
    """
    methods, feature_names = parse_choices(method), parse_choices(features)
    reading = replace(reading, ratings=parse_choices(ratings) or reading.ratings)
    sources = corpora(source, reading)
    trains = bool(sources or methods or feature_names)
    if model is not None and trains:
        raise OptionError("A finished model has its own method, features and sources. Give --model or those, not both.")
    finished = as_model(model) if model is not None or (curve and not trains) else None
    reading = finished.reading(reading) if finished else reading
    read = corpus(target, reading=reading)
    result: Evaluation | RatingEvaluation
    if reading.ratings:
        check_no_class_options(classes=classes, curve=curve, method=methods)
        whole = rated_clips(read, reading.ratings)
        plan = _Plan(whole, tuple(reading.ratings), folds, curve, seed, runtime, ratings=True)
        result = _of_ratings(plan, finished, sources, feature_names)
    else:
        names = parse_classes(classes)
        whole = within_classes(read, names, finished.classes if finished else ())
        if not whole.classes:
            raise CorpusError(
                f"{whole.name} has no labels to score against. Label some clips with 'emotune label', or name a column "
                "of numbers with --ratings."
            )
        plan = _Plan(whole, names, folds, curve, seed, runtime)
        if finished:
            result = _of_model(plan, finished)
        else:
            result = _of_methods(plan, methods or [DEFAULT_METHOD], feature_names, sources, cross_corpus)
    return replace(result, left_out=len(read) - len(result.clips), model=finished.card if finished else None)


@dataclass(frozen=True)
class _Plan:
    """`classes` are those that the user named or, with `ratings`, the names of the ratings."""

    target: Corpus
    classes: tuple[str, ...] | None
    folds: int | None
    curve: bool
    seed: int
    runtime: Runtime
    ratings: bool = False

    def sheets(self, *sets: FeatureSet) -> list[Scoresheet]:
        """A sheet for each feature set. So that their scores can be paired, all have the clips that each can use."""
        found = [features_of(self.target, each, self.runtime) for each in sets]
        kept = np.all([each.ok for each in found], axis=0)
        sheets = []
        for each in found:
            part = usable(each).rows(kept[each.ok])
            sheet = Scoresheet(part, self.classes or part.corpus.classes, self.folds, self.ratings)
            if lost := int(np.sum(~kept)):
                sheet.notes.append(f"Broken clips and those without speech are not scored: {lost} of {len(kept)}.")
            sheets.append(sheet)
        return sheets


def _of_methods(
    plan: _Plan, methods: Sequence[str], feature_names: Sequence[str], sources: Sequence[Corpus], cross_corpus: bool
) -> Evaluation:
    adaptable = [method_named(name).adaptable for name in methods]  # Also refuses a wrong name before the slow part.
    sets = feature_sets(feature_names, plan.target, plan.runtime)
    if plan.curve and not sources:
        raise OptionError("A label curve starts from a base model. Give --source corpora, or leave out the method.")
    if plan.curve and not any(adaptable):
        raise OptionError(f"A label curve needs the method {DEFAULT_METHOD!r}. Add it, or leave out --curve.")
    results = [
        _transfer(plan, sheet, sources, methods, number == 0, cross_corpus)
        if sources
        else cross_validation(sheet, methods, plan.seed, plan.runtime)
        for number, sheet in enumerate(plan.sheets(*sets))
    ]
    others = {name: tuple(s for each in results for s in each.other_splits[name]) for name in results[0].other_splits}
    return replace(results[0], scores=tuple(s for each in results for s in each.scores), other_splits=others)


def feature_sets(names: Sequence[str], whole: Corpus, runtime: Runtime) -> list[FeatureSet]:
    """The named sets, or the corpus's default if none is named."""
    return [feature_set(name, whole, runtime) for name in names] or [feature_set(None, whole, runtime)]


def cross_validation(sheet: Scoresheet, methods: Sequence[str], seed: int, runtime: Runtime) -> Evaluation:
    protocol = _cross_validated(sheet.folds)
    made = {name: method_named(name, views=sheet.target.views, device=runtime.device, seed=seed) for name in methods}
    for name, method in made.items():
        data = source_rows(method, [sheet.target], sheet.classes, runtime)
        for setting, probabilities in protocols.cross_validate(method, data, sheet.folds, runtime).items():
            sheet.add(name, setting, probabilities)
    if any(method.adaptable for method in made.values()):
        protocol += ' In "enrolled", it is first adapted to them, with their speaker ids but without their labels.'
    return sheet.result(Evaluation, protocol)


def _of_model(plan: _Plan, model: Model) -> Evaluation:
    (sheet,) = plan.sheets(model.card.features)
    sheet.leave_out_clips_of(model)
    if unknown := [name for name in sheet.classes if name not in model.classes]:
        sheet.notes.append(f"The model does not know {', '.join(unknown)}, so those clips count as errors.")
    if len(shared := [name for name in sheet.classes if name in model.classes]) < 2:
        sheet.classes = tuple(sorted({*sheet.classes, *model.classes}))
    elif len(shared) < len(model.classes):
        sheet.notes.append(
            f"The model chose among the corpus's classes only, as with predict --classes {','.join(shared)}."
        )
    target = sheet.target
    sheet.add(model.card.method, "as it is", model.probabilities(target.values, target.speakers, sheet.classes))
    protocol = "The model is scored on the labelled clips as it is, without adapting it."
    curve: tuple[CurvePoint, ...] = ()
    if plan.curve:
        curve = Transfer(model, sheet).curve(plan.seed, plan.runtime.progress)
        protocol += f" For the label curve, it is adapted. {_source_of_labels(sheet.folds)} {_DRAWN}"
    alert = _alert_score(model, target.rows(sheet.headline))
    return replace(sheet.result(Evaluation, protocol), curve=curve, alert=alert)


def _alert_score(model: Model, scored: Features) -> AlertScore | None:
    if model.card.alert is None:
        return None
    raised = model.alerts(model.probabilities(scored.values, scored.speakers, model.classes))
    truth = np.array(scored.labels) == model.card.alert.name
    shares = (
        100 * float(each.mean()) if len(each) else None for each in (truth[raised], raised[truth], raised[~truth])
    )
    return AlertScore(model.card.alert.name, *shares)


def _of_ratings(
    plan: _Plan, model: Model | None, sources: Sequence[Corpus], feature_names: Sequence[str]
) -> RatingEvaluation:
    """Cross-validate within the corpus, or score a model as it is and after adapting it to the other half's ratings."""
    if model and not model.card.ratings:
        raise OptionError("The model gives classes, not ratings. Leave out --ratings, or give a model of ratings.")
    features, *others = [model.card.features] if model else feature_sets(feature_names, plan.target, plan.runtime)
    if others:
        raise OptionError(f"Found {len(others) + 1} feature sets. Ratings are scored on one at a time, so give one.")
    (sheet,) = plan.sheets(features)
    target, folds = sheet.target, sheet.folds
    if sources:
        model = train_ratings(sources, sheet.classes, features, plan.seed, plan.runtime)
    if model is None:
        data = target.rated_set(sheet.classes)
        sheet.add(RATING_METHOD, "alone", protocols.cross_validate_ratings(data, folds, plan.seed, plan.runtime))
        return sheet.result(RatingEvaluation, _cross_validated(folds))
    sheet.leave_out_clips_of(model)
    sheet.add(RATING_METHOD, "alone", model.probabilities(target.values, target.speakers, model.classes))
    sheet.add(RATING_METHOD, "all labels", protocols.random_labels(rating_adapter(model, target), folds, None)[0])
    protocol = 'In the setting "alone", the model is scored as it is. In "all labels", it is first adapted to ratings.'
    return sheet.result(RatingEvaluation, f"{protocol} {_source_of_labels(folds)}")


def _transfer(
    plan: _Plan, sheet: Scoresheet, sources: Sequence[Corpus], methods: Sequence[str], first: bool, cross_corpus: bool
) -> Evaluation:
    """Only the `first` feature set gets a label curve and a matrix across corpora."""
    folds, seed, runtime = sheet.folds, plan.seed, plan.runtime
    parts = _without_copies(labelled_features(sources, None, sheet.target.feature_set, runtime), sheet)
    if unknown := [name for name in sheet.classes if name not in classes_of(parts)]:
        sheet.notes.append(f"No source has {', '.join(unknown)}, so only target labels can teach that.")
    curve: tuple[CurvePoint, ...] = ()
    picture: dict[str, np.ndarray] = {}
    for name in methods:
        transfer = Transfer(base_model(name, parts, seed, runtime), sheet)
        if name == methods[0] and (note := transfer.shortfall(_FEW_LABELS)):
            sheet.notes.append(note)
        settings: dict[str, tuple[str, int | None]] = {
            "0 labels": ("random", 0),
            f"{_FEW_LABELS} labels": ("random", _FEW_LABELS),
            f"{_FEW_LABELS} suggested": ("suggested", _FEW_LABELS),
            "all labels": ("random", None),
        }
        if not (adaptable := method_named(name).adaptable):
            del settings[f"{_FEW_LABELS} suggested"]
        sheet.add(name, "alone", transfer.alone)
        for done, (setting, (choice, count)) in enumerate(settings.items(), 1):
            sheet.add(name, setting, transfer.with_labels(choice, count, seed))
            runtime.progress(f"Transfer with {name}", done, len(settings))
        if adaptable and first:
            curve = transfer.curve(seed, runtime.progress) if plan.curve else ()
            picture = transfer.target.picture({"before": transfer.alone, "after": transfer.without_labels}, parts)
    protocol = (
        f'The model is trained on {", ".join(part.corpus.name for part in parts)}. In the setting "alone", it is '
        'scored as it is. In "0 labels", it is first adapted to all the target\'s clips, with their speaker ids but '
        f"without their labels. The other settings add labels. {_source_of_labels(folds)} {_DRAWN}"
    )
    matrix = _cross_corpus(plan, [*parts, sheet.target]) if first and cross_corpus else None
    return replace(sheet.result(Evaluation, protocol), curve=curve, picture=picture, cross_corpus=matrix)


def _without_copies(parts: Sequence[Features], sheet: Scoresheet) -> list[Features]:
    kept = []
    for part in parts:
        copies = are_among(part.fingerprints, sheet.target.fingerprints)
        if copies.all():
            raise CorpusError(f"Every clip of the source {part.corpus.name} is in the target too. Give another source.")
        if copies.any():
            sheet.notes.append(
                f"{copies.sum()} clips of {part.corpus.name} are in the target, and were not trained on."
            )
        kept.append(part.rows(~copies))
    return kept


def _cross_corpus(plan: _Plan, parts: Sequence[Features]) -> CrossCorpus:
    parts = [part.rows(np.array([label is not None for label in part.labels])) for part in parts]
    scores = np.full((2, len(parts), len(parts)), np.nan)
    for row, source in enumerate(parts):
        if len(source.corpus.classes) < 2:
            continue
        base = base_model(DEFAULT_METHOD, [source], plan.seed, plan.runtime)
        for column, part in enumerate(parts):
            shared = sorted(set(plan.classes or base.classes) & set(base.classes) & set(part.corpus.classes))
            if column != row and len(shared) >= 2 and (transfer := Transfer.to_new_clips(base, part, shared)):
                stages = transfer.alone, transfer.without_labels
                scores[:, row, column] = [transfer.sheet.headline_score(DEFAULT_METHOD, "", s).uar for s in stages]
    return CrossCorpus(tuple(part.corpus.name for part in parts), *scores)


def _cross_validated(folds: Folds) -> str:
    if NEVER_SCORED in folds.of_row:
        how = "A model is trained on the corpus's training split, and scored on the rest."
    else:
        how = f"This is cross-validation in {folds.how}: each fold is scored by a model that was trained on the others."
    return f'{how} In the setting "alone", the model has heard none of the clips that it scores.'


def _source_of_labels(folds: Folds) -> str:
    if NEVER_SCORED in folds.of_row:
        return "Labels come from the corpus's training split only."
    return f"Of {folds.how}, the odd ones give the labels while the even ones are scored, and then the reverse."
