"""The three kinds of evaluation, from corpora to results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, permutations

import numpy as np

from emotune.api.adapter import ridge_scorer
from emotune.api.recognizer import Recognizer
from emotune.api.train import fit_model
from emotune.api.training_data import (
    DEFAULT_METHOD,
    classes_of,
    label_numbers,
    labelled_vectors,
    published_names,
    training_set,
    with_distortions,
)
from emotune.api.vectors import Vectors, usable_vectors
from emotune.evaluation import protocols
from emotune.evaluation.duplicates import are_among, duplicate_groups
from emotune.evaluation.metrics import Score
from emotune.evaluation.results import CrossCorpus, CurvePoint, Evaluation
from emotune.evaluation.splits import NEVER_SCORED, Folds, make_folds, resampling_units
from emotune.methods.catalog import make_method
from emotune.methods.training_set import UNLABELLED
from emotune.records.card import FeatureSet
from emotune.records.clips import Clip, Corpus
from emotune.records.errors import CorpusError, OptionError
from emotune.records.runtime import Runtime

_FEW_LABELS = 20
_CURVE = (5, 10, 20, 40, 80, 160, 320, 640)


@dataclass(frozen=True)
class Plan:
    target: Corpus
    classes: tuple[str, ...] | None
    folds: int | None
    curve: bool
    seed: int
    runtime: Runtime


class _Sheet:
    """The target's usable clips, those of them that count, and the scores so far."""

    def __init__(self, plan: Plan, features: FeatureSet) -> None:
        self.plan, self.features = plan, features
        self.target = usable_vectors(plan.target, features, plan.runtime)
        self.classes = plan.classes or self.target.corpus.classes
        self.counted = np.array([clip.label is not None for clip in self.target.clips])
        self.scores: list[Score] = []
        self.notes: list[str] = []
        if lost := len(plan.target) - len(self.target.clips):
            self.notes.append(f"Not scored, being unreadable or without speech: {lost} of {len(plan.target)} clips.")

    @property
    def counted_clips(self) -> tuple[Clip, ...]:
        return tuple(compress(self.target.clips, self.counted))

    def split(self) -> Folds:
        copies = duplicate_groups(self.target.fingerprints)
        folds = make_folds(self.target.corpus.name, self.target.clips, copies, self.plan.folds)
        self.counted &= folds.of_row != NEVER_SCORED
        if repeats := len(copies) - len(np.unique(copies)):
            self.notes.append(f"{repeats} clips repeat another recording. No copy of a scored clip was trained on.")
        if folds.warning:
            self.notes.append(folds.warning)
        return folds

    def score(self, method: str, setting: str, probabilities: np.ndarray) -> Score:
        clips = self.counted_clips
        if not clips:
            raise CorpusError(f"{self.target.corpus.name} has no usable labelled clip to score. Label more clips.")
        truth = label_numbers([clip.label for clip in clips], self.classes)
        repeats = probabilities.reshape(-1, *probabilities.shape[-2:])[:, self.counted]
        return Score(
            f"{method} on {self.features.name}", setting, self.classes, truth, repeats, resampling_units(clips)[0]
        )

    def add(self, method: str, setting: str, probabilities: np.ndarray) -> None:
        self.scores.append(self.score(method, setting, probabilities))

    def transfer_from(self, base: Recognizer) -> protocols.BaseTransfer:
        if not set(self.classes) & set(base.classes):
            raise CorpusError(
                f"{self.target.corpus.name} has {', '.join(self.classes)}, and the model knows only "
                f"{', '.join(base.classes)}. Rename the labels with --map, or evaluate within the corpus."
            )
        target = training_set([], self.target, self.classes)
        return protocols.BaseTransfer(ridge_scorer(base), label_numbers(self.classes, base.classes), target)

    def curve(self, transfer: protocols.BaseTransfer, folds: Folds) -> tuple[CurvePoint, ...]:
        most = min(int(pool.sum()) for pool in protocols.pools(transfer.target, folds))
        counts = [0, *(count for count in _CURVE if count < most), *([most] if 0 < most < _CURVE[-1] else [])]
        points = []
        for done, count in enumerate(counts, 1):
            for choice, run in (("random", protocols.random_labels), ("suggested", protocols.suggested_labels)):
                score = self.score(DEFAULT_METHOD, f"{count} {choice} labels", run(transfer, folds, count))
                points.append(CurvePoint(count, choice, score))
            self.plan.runtime.progress("Label curve", done, len(counts))
        return tuple(points)

    def result(self, protocol: str, held_out: bool = True) -> Evaluation:
        clips = self.counted_clips
        resampled = resampling_units(clips)[1]
        return Evaluation(
            self.target.corpus.name, protocol, held_out, tuple(self.notes), resampled, tuple(self.scores), clips
        )


def cross_validation(plan: Plan, features: FeatureSet, methods: Sequence[str]) -> Evaluation:
    sheet, runtime = _Sheet(plan, features), plan.runtime
    folds = sheet.split()
    data = training_set([sheet.target], None, sheet.classes)
    for name in methods:
        method = make_method(name, views=features.views, device=runtime.device, seed=plan.seed)
        seen = with_distortions(data, [sheet.target], features, runtime) if name == DEFAULT_METHOD else data
        for setting, probabilities in protocols.cross_validate(method, seen, folds, runtime.progress).items():
            sheet.add(name, setting, probabilities)
    protocol = f"Cross-validation in {folds.how}. Alone: each clip is scored with nothing known of its speaker."
    if DEFAULT_METHOD in methods:
        protocol += " Enrolled: the model is first adapted to the scored clips, with speaker ids and without labels."
    return sheet.result(protocol)


def model_trial(plan: Plan, model: Recognizer) -> Evaluation:
    sheet = _Sheet(plan, model.card.features)
    target = sheet.target
    unremembered = [name for fitting in model.card.history if not fitting.remembered for name in fitting.published]
    taught = are_among(target.fingerprints, model.heard.labelled)
    taught |= np.isin(published_names(target.clips), unremembered)
    held_out = bool((sheet.counted & ~taught).any())
    if not held_out:
        sheet.notes.append("NOT a held-out score: the model was fitted on these clips. Score it on others.")
    elif count := int((sheet.counted & taught).sum()):
        sheet.notes.append(f"{count} clips are not scored, because the model was fitted on them.")
        sheet.counted &= ~taught
    if count := int((sheet.counted & ~taught & are_among(target.fingerprints, model.heard.unlabelled)).sum()):
        sheet.notes.append(f"The model was adapted to {count} of the scored clips, without their labels.")
    if unknown := [name for name in sheet.classes if name not in model.classes]:
        sheet.notes.append(f"The model does not know {', '.join(unknown)}, so those clips count as errors.")
    if len(set(sheet.classes) & set(model.classes)) < 2:
        sheet.classes = tuple(sorted({*sheet.classes, *model.classes}))
    elif not set(model.classes) <= set(sheet.classes):
        shared = ",".join(name for name in sheet.classes if name in model.classes)
        sheet.notes.append(f"The model chose among the corpus's classes only, as with predict --classes {shared}.")
    folds = sheet.split() if plan.curve else None
    probabilities = model.scorer.probabilities(target.values.astype(np.float32), target.speakers)
    sheet.add(
        model.card.method, "as it is", protocols.in_classes(probabilities, label_numbers(sheet.classes, model.classes))
    )
    protocol = "The finished model is scored on the labelled clips."
    if folds is None:
        return sheet.result(protocol, held_out)
    curve = sheet.curve(sheet.transfer_from(model), folds)
    return replace(sheet.result(f"{protocol} The curve adapts it. {_halves(folds)}", held_out), curve=curve)


def transfer_trial(
    plan: Plan, sources: Sequence[Corpus], features: FeatureSet, methods: Sequence[str], cross_corpus: bool
) -> Evaluation:
    if plan.curve and DEFAULT_METHOD not in methods:
        raise OptionError(f"A label curve needs the method {DEFAULT_METHOD!r}. Add it, or leave out --curve.")
    sheet, runtime = _Sheet(plan, features), plan.runtime
    folds = sheet.split()
    parts = _without_copies(labelled_vectors(sources, None, features, runtime), sheet)
    if unknown := [name for name in sheet.classes if name not in classes_of(parts)]:
        sheet.notes.append(f"No source has {', '.join(unknown)}, so only target labels can teach that.")
    curve: tuple[CurvePoint, ...] = ()
    picture = None
    for name in methods:
        if name == DEFAULT_METHOD:
            adapted = sheet.transfer_from(fit_model(name, features, parts, None, classes_of(parts), plan.seed, runtime))
            _add_settings(sheet, name, adapted, folds)
            curve = sheet.curve(adapted, folds) if plan.curve else ()
            composition = adapted.adaptation.fit(np.full(len(adapted.target), UNLABELLED)).composition
            pictured = np.vstack([part.values[:: len(part.clips) // 250 + 1] for part in parts])
            picture = adapted.adaptation.picture(composition, pictured)
        else:
            data = training_set(parts, sheet.target, sheet.classes)
            method = make_method(name, views=features.views, device=runtime.device, seed=plan.seed)
            _add_settings(
                sheet, name, protocols.RefittedTransfer(method, data.rows(data.labelled | data.target)), folds
            )
    protocol = (
        f"Trained on {', '.join(part.corpus.name for part in parts)}. Alone: no target data is used. 0 labels: adapted "
        f"to every target clip, with speaker ids and without labels. {_halves(folds)}"
    )
    matrix = _cross_corpus(plan, features, [*parts, sheet.target]) if cross_corpus else None
    return replace(sheet.result(protocol), curve=curve, picture=picture, cross_corpus=matrix)


def _halves(folds: Folds) -> str:
    sides = (
        "the training split"
        if NEVER_SCORED in folds.of_row
        else "the odd folds to score the even ones, and the reverse"
    )
    return f"Labels come from {sides}, with {folds.how}; random ones are drawn {protocols.SEEDS} times."


def _add_settings(sheet: _Sheet, name: str, transfer: protocols.Transfer, folds: Folds) -> None:
    runs = {
        "alone": transfer.alone,
        "0 labels": lambda: transfer.adapted(np.full(len(transfer.target), UNLABELLED)),
        f"{_FEW_LABELS} labels": lambda: protocols.random_labels(transfer, folds, _FEW_LABELS),
    }
    if isinstance(transfer, protocols.BaseTransfer):
        runs[f"{_FEW_LABELS} suggested"] = lambda: protocols.suggested_labels(transfer, folds, _FEW_LABELS)
    runs["all labels"] = lambda: protocols.random_labels(transfer, folds, None)
    for done, (setting, run) in enumerate(runs.items(), 1):
        sheet.add(name, setting, run())
        sheet.plan.runtime.progress(f"Transfer with {name}", done, len(runs))


def _without_copies(parts: Sequence[Vectors], sheet: _Sheet) -> list[Vectors]:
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


def _cross_corpus(plan: Plan, features: FeatureSet, parts: Sequence[Vectors]) -> CrossCorpus:
    parts = [part.rows(np.array([clip.label is not None for clip in part.clips])) for part in parts]
    bases = [
        fit_model(DEFAULT_METHOD, features, [part], None, part.corpus.classes, plan.seed, plan.runtime)
        if len(part.corpus.classes) >= 2
        else None
        for part in parts
    ]
    scores = np.full((2, len(parts), len(parts)), np.nan)
    for row, column in permutations(range(len(parts)), 2):
        base, part = bases[row], parts[column]
        shared = tuple(
            n for n in plan.classes or part.corpus.classes if base and n in base.classes and n in part.corpus.classes
        )
        if base is None or len(shared) < 2:
            continue
        target = training_set([], part, shared)
        target = target.rows(target.labelled & ~are_among(part.fingerprints, base.heard.labelled))
        if not len(target):
            continue
        transfer = protocols.BaseTransfer(ridge_scorer(base), label_numbers(shared, base.classes), target)
        for setting, found in enumerate((transfer.alone(), transfer.adapted(np.full(len(target), UNLABELLED)))):
            scores[setting, row, column] = Score("", "", shared, target.labels, found[None], target.speakers).uar
    return CrossCorpus(tuple(part.corpus.name for part in parts), *scores)
