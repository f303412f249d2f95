"""Honest scores: of a finished model, of a method within a corpus, or of transfer from other corpora."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from emotune.adaptation import Target
from emotune.dataset import Features, feature_set, usable_features, within_classes
from emotune.formats.manifest import manifest_rows
from emotune.inputs import Inputs, corpora, corpus
from emotune.methods.adapter import Split, held_out
from emotune.methods.catalog import DEFAULT_METHOD, method_named
from emotune.methods.duplicates import are_among, duplicate_groups
from emotune.model import DECIMALS, FeatureSet, Model, ModelCard, class_numbers
from emotune.model_file import as_model
from emotune.ratings import RatingEvaluation, check_no_class_options, evaluate_ratings, train_ratings
from emotune.records.choices import Choices, parse_choices
from emotune.records.clips import READING, Clip, Corpus, ReadOptions, Row
from emotune.records.errors import CorpusError, OptionError
from emotune.records.files import PathLike
from emotune.records.labels import Classes, parse_classes
from emotune.records.runtime import RUNTIME, Runtime
from emotune.scoring import protocols
from emotune.scoring.folds import (
    NEVER_SCORED,
    Folds,
    groups_of,
    headline_rows,
    make_folds,
    named_splits,
    resampling_units,
)
from emotune.scoring.metrics import Score
from emotune.training import base_model, classes_of, labelled_features, source_rows, were_trained_on

_FEW_LABELS = 20
_CURVE = (5, 10, 20, 40, 80, 160, 320, 640)


class CurvePoint(NamedTuple):
    """`choice` is "random" or "suggested"."""

    labels: int
    choice: str
    score: Score


class CrossCorpus(NamedTuple):
    """UAR when trained on the row's corpus and scored on the column's, in the classes that they share. NaN if none."""

    names: tuple[str, ...]
    alone: np.ndarray
    adapted: np.ndarray


class Agreement(NamedTuple):
    """How often, in per cent, two of a clip's `raters` choose the same class, and the `model` the same as one rater."""

    clips: int
    raters: float
    model: float


class AlertScore(NamedTuple):
    """How a model's alert did, in per cent. A figure is None where it has no clips to go by."""

    name: str
    precision: float | None
    recall: float | None
    false_alarms: float | None


@dataclass(frozen=True)
class Evaluation:
    """`scores` are all on `clips`, in that order, and the first is the headline. `resampled` names their units.

    Where the corpus has splits such as dev and test, these are the test split's, and `other_splits` has the others'.
    `picture` is as in an `AdaptationSummary`. `left_out` counts the corpus's other clips, and `model` describes a
    finished one.
    """

    corpus: str
    protocol: str
    held_out: bool
    notes: tuple[str, ...]
    resampled: str
    scores: tuple[Score, ...]
    clips: tuple[Clip, ...] = field(repr=False)
    curve: tuple[CurvePoint, ...] = field(default=(), repr=False)
    picture: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    cross_corpus: CrossCorpus | None = field(default=None, repr=False)
    other_splits: dict[str, tuple[Score, ...]] = field(default_factory=dict, repr=False)
    alert: AlertScore | None = None
    left_out: int = 0
    model: ModelCard | None = field(default=None, repr=False)

    @property
    def uar(self) -> float:
        return self.scores[0].uar

    def score(self, setting: str) -> Score:
        """The first system's score in a setting, such as "enrolled" or "0 labels"."""
        return {score.setting: score for score in reversed(self.scores)}[setting]

    @property
    def rows(self) -> list[Row]:
        """Each clip's label and prediction, for each system and setting. Random draws of labels are averaged."""
        described, rows = list(manifest_rows(self.clips)), []
        for score in self.scores:
            for row, found in zip(described, score.probabilities.mean(axis=0).round(DECIMALS).tolist(), strict=True):
                shares = dict(zip(score.classes, found, strict=True))
                said = {
                    "system": score.system,
                    "setting": score.setting,
                    "predicted": max(shares, key=shares.__getitem__),
                }
                rows.append(row | said | {f"predicted_{name}": share for name, share in shares.items()})
        return rows

    def by(self, column: str) -> dict[str, tuple[Score, ...]]:
        """The scores for each value of a manifest's column. Numbers with many values are put into quarters."""
        groups = groups_of(self.clips, column)
        return {name: tuple(score.on(rows) for score in self.scores) for name, rows in groups.items()}

    @cached_property
    def agreement(self) -> Agreement | None:
        """For the first score, on the clips that have two votes or more."""
        first = self.scores[0]
        votes = np.array([[dict(clip.votes).get(name, 0) for name in first.classes] for clip in self.clips])
        totals = np.array([sum(count for _, count in clip.votes) for clip in self.clips])
        if not (rows := totals >= 2).any():
            return None
        pairs = np.array([sum(count * (count - 1) for _, count in clip.votes) for clip in self.clips])
        with_model = np.take_along_axis(votes, first.predicted.T, axis=1).mean(axis=1)
        shares = pairs[rows] / (totals[rows] * (totals[rows] - 1)), with_model[rows] / totals[rows]
        return Agreement(int(rows.sum()), *(100 * float(each.mean()) for each in shares))

    def comparisons(self) -> list[tuple[Score, Score]]:
        """Each other system beside the first, setting by setting."""
        first = self.scores[0].system
        own = {score.setting: score for score in self.scores if score.system == first}
        return [(score, own[score.setting]) for score in self.scores if score.system != first and score.setting in own]

    def as_dict(self) -> dict[str, Any]:
        """The headline's figures at the top, and all of them under "scores"."""
        return {
            "corpus": self.corpus,
            "clips": len(self.clips),
            "protocol": self.protocol,
            "held_out": self.held_out,
            "notes": list(self.notes),
            "resampled": self.resampled,
            **self.scores[0].as_dict(),
            "scores": [score.as_dict() for score in self.scores],
            "agreement": self.agreement and self.agreement._asdict(),
            "alert": self.alert and self.alert._asdict(),
            "other_splits": {name: [s.as_dict() for s in scores] for name, scores in self.other_splits.items()},
            "comparisons": [
                {
                    "system": score.system,
                    "against": first.system,
                    "setting": score.setting,
                    "uar_difference": score.uar - first.uar,
                    "interval": list(score.paired_interval(first)),
                }
                for score, first in self.comparisons()
            ],
            "curve": [
                {"labels": labels, "choice": choice, "uar": score.uar, "uar_interval": list(score.interval)}
                for labels, choice, score in self.curve
            ],
        }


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
    if model is not None and (sources or methods or feature_names):
        raise OptionError("A finished model has its own method, features and sources. Give --model or those, not both.")
    finished = as_model(model) if model is not None or (curve and not (sources or methods or feature_names)) else None
    if (reading := finished.reading(reading) if finished else reading).ratings:
        check_no_class_options(
            classes=classes, curve=curve, method=methods, model=finished and not finished.card.ratings
        )
        whole = corpus(target, reading=reading)
        chosen = finished.card.features if finished else feature_set(next(iter(feature_names), None), whole, runtime)
        finished = train_ratings(sources, reading.ratings, chosen, seed, runtime) if sources else finished
        return evaluate_ratings(whole, finished, reading.ratings, chosen, folds, seed, runtime)
    names = parse_classes(classes)
    whole = within_classes(read := corpus(target, reading=reading), names, finished.classes if finished else ())
    if not whole.classes:
        raise CorpusError(f"{whole.name} has no labels to score against. Label some clips: see 'emotune suggest'.")
    plan = _Plan(whole, names, folds, curve, seed, runtime)
    if finished:
        result = _of_model(_Run(plan, finished.card.features), finished)
        return replace(result, left_out=len(read) - len(result.clips), model=finished.card)
    methods = methods or [DEFAULT_METHOD]
    adaptable = [method_named(name).adaptable for name in methods]  # Also refuses a wrong name before the slow part.
    sets = [feature_set(name, whole, runtime) for name in feature_names] or [feature_set(None, whole, runtime)]
    if curve and not sources:
        raise OptionError("A label curve starts from a base model. Give --source corpora, or leave out the method.")
    if curve and not any(adaptable):
        raise OptionError(f"A label curve needs the method {DEFAULT_METHOD!r}. Add it, or leave out --curve.")
    results = [
        _transfer(_Run(plan, each), sources, methods, cross_corpus and each is sets[0])
        if sources
        else _cross_validation(_Run(plan, each), methods)
        for each in sets
    ]
    others = {name: tuple(s for each in results for s in each.other_splits[name]) for name in results[0].other_splits}
    scores = tuple(s for each in results for s in each.scores)
    return replace(results[0], scores=scores, other_splits=others, left_out=len(read) - len(results[0].clips))


@dataclass(frozen=True)
class _Plan:
    target: Corpus
    classes: tuple[str, ...] | None
    folds: int | None
    curve: bool
    seed: int
    runtime: Runtime


class _Run:
    """The target's usable clips in one feature set, those of them that count, and the probabilities so far."""

    def __init__(self, plan: _Plan, features: FeatureSet) -> None:
        self.plan, self.target = plan, usable_features(plan.target, features, plan.runtime)
        self.classes = plan.classes or self.target.corpus.classes
        self.splits = named_splits(self.target.clips) if plan.folds is None else {}
        self.counted = np.array([label is not None for label in self.target.labels])
        if self.splits:
            self.counted &= np.any(list(self.splits.values()), axis=0)
        self.notes: list[str] = []
        self._found: list[tuple[str, str, np.ndarray]] = []
        if lost := len(plan.target) - len(self.target.clips):
            self.notes.append(f"Not scored, being unreadable or without speech: {lost} of {len(plan.target)} clips.")

    def folds(self) -> Folds:
        folds = make_folds(self.target.corpus.name, self.target.clips, self.plan.folds)
        if repeats := len(self.counted) - len(np.unique(duplicate_groups(self.target.fingerprints))):
            self.notes.append(f"{repeats} clips repeat another recording. No copy of a scored clip was trained on.")
        if folds.warning:
            self.notes.append(folds.warning)
        return folds

    def add(self, method: str, setting: str, probabilities: np.ndarray) -> None:
        """`probabilities` are shaped (clips, classes), or (draws, clips, classes)."""
        self._found.append((method, setting, probabilities))

    def adapting(self, base: Model) -> Target:
        if not set(self.classes) & set(base.classes):
            raise CorpusError(
                f"{self.target.corpus.name} has {', '.join(self.classes)}, and the model knows only "
                f"{', '.join(base.classes)}. Rename the labels with --map, or evaluate within the corpus."
            )
        return Target(base, self.target, self.classes)

    def curve(self, target: Target, folds: Folds) -> tuple[CurvePoint, ...]:
        adapter, rows = target.adapter, self.headline
        most = min(map(len, protocols.pools(adapter.target, folds)))
        counts = [0, *(count for count in _CURVE if count < most), *([most] if 0 < most < _CURVE[-1] else [])]
        points = []
        for done, count in enumerate(counts, 1):
            choices = {
                "random": protocols.random_labels(adapter, folds, count, self.plan.seed),
                "suggested": protocols.suggested_labels(adapter, folds, count),
            }
            for choice, found in choices.items():
                score = self._score(rows, target.model.card.method, f"{count} {choice} labels", found)
                points.append(CurvePoint(count, choice, score))
            self.plan.runtime.progress("Label curve", done, len(counts))
        return tuple(points)

    def result(self, protocol: str, held_out: bool = True) -> Evaluation:
        masks = self._scored()
        scores = {name: tuple(self._score(rows, *each) for each in self._found) for name, rows in masks.items()}
        first = next(iter(masks))
        clips, notes = tuple(compress(self.target.clips, masks[first])), tuple(self.notes)
        protocol += f" The scores are on the split {first}." if first else ""
        name, units = self.target.corpus.name, resampling_units(clips)[1]
        return Evaluation(name, protocol, held_out, notes, units, scores.pop(first), clips, other_splits=scores)

    @property
    def headline(self) -> np.ndarray:
        """A mask of the clips behind the first scores."""
        return next(iter(self._scored().values()))

    def _scored(self) -> dict[str, np.ndarray]:
        """A mask for each split that is scored apart, the headline's first. Without such splits its name is empty."""
        masks = {name: rows & self.counted for name, rows in (self.splits or {"": self.counted}).items()}
        if not self.counted.any():
            raise CorpusError(f"{self.target.corpus.name} has no usable labelled clip to score. Label more clips.")
        return {name: rows for name, rows in masks.items() if rows.any()}

    def _score(self, rows: np.ndarray, method: str, setting: str, probabilities: np.ndarray) -> Score:
        clips = tuple(compress(self.target.clips, rows))
        truth = class_numbers([clip.label for clip in clips], self.classes)
        draws = probabilities.reshape(-1, *probabilities.shape[-2:])[:, rows]
        return Score(f"{method} on {self.target.name}", setting, self.classes, truth, draws, resampling_units(clips)[0])


def _cross_validation(run: _Run, methods: Sequence[str]) -> Evaluation:
    folds, runtime = run.folds(), run.plan.runtime
    protocol = f"Cross-validation in {folds.how}. Alone: each clip is scored with nothing known of its speaker."
    made = {
        name: method_named(name, views=run.target.views, device=runtime.device, seed=run.plan.seed) for name in methods
    }
    for name, method in made.items():
        data = source_rows(method, [run.target], run.classes, runtime)
        for setting, probabilities in protocols.cross_validate(method, data, folds, runtime.progress).items():
            run.add(name, setting, probabilities)
    if any(method.adaptable for method in made.values()):
        protocol += " Enrolled: the model is first adapted to the scored clips, with speaker ids and without labels."
    return run.result(protocol)


def _of_model(run: _Run, model: Model) -> Evaluation:
    target, counted = run.target, np.flatnonzero(run.counted)
    fitted = were_trained_on(model, target) | are_among(target.fingerprints, model.seen.labelled)
    data = replace(target.training_set(run.classes), seen=fitted)
    new = held_out(data, Split(counted[:0], counted[:0], counted)).scored
    if not len(new):
        run.notes.append("NOT a held-out score: the model was fitted on these clips. Score it on others.")
    elif len(new) < len(counted):
        run.notes.append(f"{len(counted) - len(new)} clips are not scored, because the model was fitted on them.")
        run.counted &= ~fitted
    if count := int(are_among(target.fingerprints[new], model.seen.unlabelled).sum()):
        run.notes.append(f"The model was adapted to {count} of the scored clips, without their labels.")
    if unknown := [name for name in run.classes if name not in model.classes]:
        run.notes.append(f"The model does not know {', '.join(unknown)}, so those clips count as errors.")
    if len(set(run.classes) & set(model.classes)) < 2:
        run.classes = tuple(sorted({*run.classes, *model.classes}))
    elif not set(model.classes) <= set(run.classes):
        shared = ",".join(name for name in run.classes if name in model.classes)
        run.notes.append(f"The model chose among the corpus's classes only, as with predict --classes {shared}.")
    run.add(model.card.method, "as it is", model.probabilities(target.values, target.speakers, run.classes))
    protocol = "The finished model is scored on the labelled clips."
    curve: tuple[CurvePoint, ...] = ()
    if run.plan.curve:
        curve = run.curve(run.adapting(model), folds := run.folds())
        protocol += f" The curve adapts it. {_halves(folds)}"
    return replace(
        run.result(protocol, bool(len(new))), curve=curve, alert=_alert_score(model, target.rows(run.headline))
    )


def _alert_score(model: Model, scored: Features) -> AlertScore | None:
    if model.card.alert is None:
        return None
    raised = model.alerts(model.probabilities(scored.values, scored.speakers, model.classes))
    truth = np.array(scored.labels) == model.card.alert.name
    shares = (
        100 * float(each.mean()) if len(each) else None for each in (truth[raised], raised[truth], raised[~truth])
    )
    return AlertScore(model.card.alert.name, *shares)


def _transfer(run: _Run, sources: Sequence[Corpus], methods: Sequence[str], cross_corpus: bool) -> Evaluation:
    plan, folds = run.plan, run.folds()
    parts = _without_copies(labelled_features(sources, None, run.target.feature_set, plan.runtime), run)
    if unknown := [name for name in run.classes if name not in classes_of(parts)]:
        run.notes.append(f"No source has {', '.join(unknown)}, so only target labels can teach that.")
    curve: tuple[CurvePoint, ...] = ()
    picture: dict[str, np.ndarray] = {}
    for name in methods:
        target, adaptable = run.adapting(base_model(name, parts, plan.seed, plan.runtime)), method_named(name).adaptable
        adapter = target.adapter
        settings: dict[str, Callable[[], Any]] = {
            "alone": adapter.unadapted,
            "0 labels": partial(protocols.without_labels, adapter),
            f"{_FEW_LABELS} labels": partial(protocols.random_labels, adapter, folds, _FEW_LABELS, plan.seed),
        }
        if adaptable:
            settings[f"{_FEW_LABELS} suggested"] = partial(protocols.suggested_labels, adapter, folds, _FEW_LABELS)
        settings["all labels"] = partial(protocols.random_labels, adapter, folds, None)
        found = {}
        for done, (setting, compute) in enumerate(settings.items(), 1):
            found[setting] = compute()
            run.add(name, setting, found[setting])
            plan.runtime.progress(f"Transfer with {name}", done, len(settings))
        if adaptable:
            curve = run.curve(target, folds) if plan.curve else ()
            picture = target.picture({"before": found["alone"], "after": found["0 labels"]}, parts)
    protocol = (
        f"Trained on {', '.join(part.corpus.name for part in parts)}. Alone: no target data is used. 0 labels: adapted "
        f"to every target clip, with speaker ids and without labels. {_halves(folds)}"
    )
    matrix = _cross_corpus(plan, [*parts, run.target]) if cross_corpus else None
    return replace(run.result(protocol), curve=curve, picture=picture, cross_corpus=matrix)


def _halves(folds: Folds) -> str:
    sides = (
        "the training split"
        if NEVER_SCORED in folds.of_row
        else "the odd folds to score the even ones, and the reverse"
    )
    return f"Labels come from {sides}, with {folds.how}; random ones are drawn {protocols.DRAWS} times."


def _without_copies(parts: Sequence[Features], run: _Run) -> list[Features]:
    kept = []
    for part in parts:
        copies = are_among(part.fingerprints, run.target.fingerprints)
        if copies.all():
            raise CorpusError(f"Every clip of the source {part.corpus.name} is in the target too. Give another source.")
        if copies.any():
            run.notes.append(f"{copies.sum()} clips of {part.corpus.name} are in the target, and were not trained on.")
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
            shared = tuple(sorted(set(plan.classes or base.classes) & set(base.classes) & set(part.corpus.classes)))
            if len(shared) >= 2 and (found := transfer_scores(base, part, shared)):
                scores[:, row, column] = [score.uar for score in found]
    return CrossCorpus(tuple(part.corpus.name for part in parts), *scores)


def transfer_scores(
    base: Model, target: Features, classes: Sequence[str], labels: int = 0, seed: int = 0
) -> list[Score]:
    """A base's scores on a corpus's clips of these classes: alone, with 0 labels and, if asked, with that many.

    There are none if the base was trained on all of those clips.
    """
    new = np.array([label in classes for label in target.labels]) & ~were_trained_on(base, target)
    if not new.any():
        return []
    adapter, clips = Target(base, target := target.rows(new), classes).adapter, target.clips
    found = {"alone": np.array([adapter.unadapted()]), "0 labels": protocols.without_labels(adapter)[None]}
    if labels:
        found[f"{labels} labels"] = protocols.random_labels(
            adapter, make_folds(target.corpus.name, clips), labels, seed
        )
    units, rows = resampling_units(clips)[0], headline_rows(clips, np.ones(len(clips), bool))
    return [
        Score(base.card.method, name, tuple(classes), adapter.target.labels, each, units).on(rows)
        for name, each in found.items()
    ]
