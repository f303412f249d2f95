"""Adapting a model to a user's clips: which classes it gets, what it keeps, and how good it seems."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np

from emotune.alerts import checked_request, place_alert
from emotune.dataset import Features, usable_features, within_classes
from emotune.inputs import Inputs, corpus
from emotune.methods.adapter import Adapter, Fit
from emotune.methods.catalog import DEFAULT_METHOD
from emotune.methods.heads import Head
from emotune.methods.training_set import TrainingSet, one_hot
from emotune.model import Adaptation, Model, ModelCard, Seen, class_numbers
from emotune.model_file import as_model
from emotune.records.clips import READING, SPLITTING, AlertRequest, Clip, Corpus, ReadOptions, Splitting
from emotune.records.errors import CorpusError, OptionError
from emotune.records.files import PathLike
from emotune.records.labels import Classes, parse_classes, rare_classes
from emotune.records.runtime import RUNTIME, Runtime
from emotune.scoring.folds import resampling_units
from emotune.scoring.metrics import Score
from emotune.segmentation import segmented
from emotune.short_segments import passed_over
from emotune.training import corpus_record, were_trained_on

Labels = Sequence[str | None]
FEWEST_TO_ESTIMATE = 8
# Labels settle the classes only if there are this many, and on this share of the clips.
_FEWEST_TO_SETTLE, _NEARLY_ALL = 10, 0.9
# How many clips a model keeps for later updates. Labelled ones have a higher limit.
MOST_KEPT, MOST_KEPT_LABELLED = 4_000, 20_000
_MOST_PICTURED = 400


@dataclass(frozen=True)
class AdaptationSummary:
    """What `adapt` did, in `steps`, and the number of target clips in each class `before` and `after`.

    Where there are enough labels, `estimates` holds held-out scores on `clips`: that of the base, and that after
    adapting. `picture` holds the probabilities of a sample of the "source" clips and of the target's in both stages.
    `base` describes the model that was adapted, and `left_out` counts the clips that were not used.
    """

    corpus: str
    classes: tuple[str, ...]
    steps: tuple[str, ...]
    before: dict[str, int] = field(default_factory=dict)
    after: dict[str, int] = field(default_factory=dict)
    estimates: tuple[Score, ...] = ()
    clips: tuple[Clip, ...] = field(default=(), repr=False)
    picture: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    base: ModelCard | None = field(default=None, repr=False)
    left_out: int = 0


def check_adaptable(model: Model) -> None:
    if model.card.ratings:
        raise OptionError("The model gives ratings, and this needs one of classes. Give another with --model.")
    if model.base.solver is None:
        raise OptionError(
            f"A model of the method {model.card.method!r} cannot be adapted without its training data. "
            f"Give that with --source, or use a model of the method {DEFAULT_METHOD!r}."
        )


def classes_for(model: Model, labels: Labels) -> tuple[tuple[str, ...], bool]:
    """The classes to adapt to when the user names none, and whether the target is known to have them all.

    They are the model's and the labels' together. Only a first adaptation can leave out a class of the model: if nearly
    every clip has a label, or if the labels are a scheme of the user's own that shares no class with the model.
    """
    counts = Counter(label for label in labels if label is not None)
    first = all(record.role == "trained" for record in model.card.history)
    complete = counts.total() >= _NEARLY_ALL * len(labels) or counts.keys().isdisjoint(model.classes)
    if first and complete and len(counts) >= 2 and counts.total() >= _FEWEST_TO_SETTLE:
        return tuple(sorted(counts)), True
    return tuple(sorted({*model.classes, *counts})), bool(model.adaptation and model.adaptation.all_present)


class Target:
    """A user's clips before a model, in the terms of the `adapter`. Labels are a class name or None for each clip.

    Without `classes`, the clips' own labels and the model decide them. Without `alert`, the model's own stays.
    """

    def __init__(
        self,
        model: Model,
        features: Features,
        classes: Sequence[str] | None = None,
        all_present: bool = True,
        alert: AlertRequest | None = None,
    ) -> None:
        check_adaptable(model)
        if classes is None:
            classes, all_present = classes_for(model, features.labels)
        self.model, self.features, self.classes, self.all_present = model, features, tuple(classes), all_present
        if alert is None and (old := model.card.alert) and old.name in classes:
            alert = AlertRequest(old.name, old.false_alarms)
        self.alert, self.left_out = alert and checked_request(alert, classes), 0
        seen, rare = were_trained_on(model, features), rare_classes(classes)
        conversational = float(np.mean([clip.end is not None for clip in features.clips]))
        rows = replace(features.training_set(classes), seen=seen, rare=rare, conversational=conversational)
        base_classes = class_numbers(classes, model.base_classes)
        self.adapter = Adapter(model.base, rows, base_classes, all_present=all_present, earlier=self._earlier())

    @classmethod
    def of(
        cls,
        model: Model,
        whole: Corpus,
        classes: Classes,
        alert: AlertRequest | None,
        splitting: Splitting,
        runtime: Runtime,
    ) -> Target:
        """From a corpus of clips or long recordings. Wrong options are refused before the slow part."""
        check_adaptable(model)
        kept = within_classes(whole, names := parse_classes(classes), model.classes)
        if alert is not None:
            checked_request(alert, names or (*model.classes, *kept.classes))
        cut = segmented(kept, splitting, runtime)
        used = cut.with_clips(compress(cut.clips, ~passed_over(cut.clips)))
        target = cls(model, usable_features(used, model.card.features, runtime), names, alert=alert)
        uncut = {clip.path for clip in kept.clips} - {clip.path for clip in cut.clips}
        target.left_out = len(whole) - len(kept) + len(uncut) + len(cut) - len(target.features.clips)
        return target

    def fit(self, labels: Labels, *, validate: bool = True) -> Fit:
        return self.adapter.fit(self._targets(labels), validate=validate)

    def suggest(self, labels: Labels, count: int, allowed: np.ndarray | None = None) -> list[int]:
        """The unlabelled rows most worth labelling, best first, from those that a mask allows.

        With an alert, two in three are from the clips that score highest for its class, since typical clips would
        hardly ever be of a rare one.
        """
        labelled = np.array([label is not None for label in labels])
        allowed = ~labelled if allowed is None else allowed & ~labelled
        if self.alert is None:
            return self.adapter.suggest(labelled, allowed, count)
        aimed = np.arange(labelled.sum(), labelled.sum() + count) % 3 < 2
        ranked = self._by_alert_score[allowed[self._by_alert_score]]
        likely = np.isin(np.arange(len(labels)), ranked[: max(len(labels) // 10 - labelled.sum() // 2, 2 * count)])
        first = self.adapter.suggest(labelled, likely, int(aimed.sum())) if aimed.any() else []
        labelled[first] = True
        rest = self.adapter.suggest(labelled, allowed, count - len(first)) if len(first) < count else []
        return [(first if first and (aim or not rest) else rest).pop(0) for aim in aimed[: len(first) + len(rest)]]

    @cached_property
    def _by_alert_score(self) -> np.ndarray:
        assert self.alert is not None
        probabilities = self.adapter.probabilities(self.fit(self.features.labels, validate=False))
        return np.argsort(-probabilities[:, self.classes.index(self.alert.name)], kind="stable")

    def estimates(self, labels: Labels, fit: Fit) -> tuple[tuple[Score, ...], tuple[Clip, ...]]:
        """Held-out scores before and after a validated fit, and their clips. There are none if those are too few."""
        if fit.held_out is None:
            return (), ()
        truth = class_numbers(labels, self.classes)
        rows = np.flatnonzero((truth >= 0) & ~np.isnan(fit.held_out[:, 0]))
        if len(rows) < FEWEST_TO_ESTIMATE:
            return (), ()
        clips = tuple(self.features.clips[row] for row in rows)
        stages, units = (
            {"before": self.adapter.unadapted(rows), "after": fit.held_out[rows]},
            resampling_units(clips)[0],
        )
        scores = (
            Score(self.model.card.method, stage, self.classes, truth[rows], found[None], units)
            for stage, found in stages.items()
            if found is not None
        )
        return tuple(scores), clips

    def adapted(self, labels: Labels, sources: Sequence[Features] = ()) -> tuple[Model, AdaptationSummary]:
        """The adapted model, and what was done. `sources` are the base's own clips, for the picture."""
        targets = self.adapter.targets_of_rows(self._targets(labels))
        known = {*self.model.base_classes, *compress(self.classes, targets.sum(axis=0))}
        if unknown := [name for name in self.classes if name not in known]:
            raise CorpusError(
                f"The base model does not know {', '.join(unknown)}, and no clip has that label. "
                f"Label at least one, or choose from: {', '.join(self.model.base_classes)}."
            )
        fit, labelled = self.fit(labels), class_numbers(labels, self.classes) >= 0
        alert = self.alert and place_alert(
            self.alert, self.adapter, targets, fit.head, self.classes.index(self.alert.name)
        )
        model = with_adaptation(self.model, self.features, labelled, self.adapter, fit.head, targets)
        model = replace(model, card=replace(model.card, classes=self.classes, alert=alert))
        name, steps = self.features.corpus.name, (*self._steps(fit, labelled), *([alert.described()] if alert else []))
        summary = AdaptationSummary(name, self.classes, steps, base=self.model.card, left_out=self.left_out)
        if not isinstance(self.model.base, Head):  # Source corpora are not stored.
            return model.final(), summary
        stages = {"after": self.adapter.probabilities(fit)}
        if set(self.classes) & set(self.model.classes):
            stages["before"] = self.model.probabilities(self.features.values, self.features.speakers, self.classes)
        before, after = (self._counts(stages.get(stage)) for stage in ("before", "after"))
        estimates, clips = self.estimates(labels, fit)
        picture = self.picture(stages, sources)
        return model, replace(summary, before=before, after=after, estimates=estimates, clips=clips, picture=picture)

    def picture(self, stages: dict[str, np.ndarray], sources: Sequence[Features]) -> dict[str, np.ndarray]:
        """A sample of the target's probabilities "before" and "after", and of the base's on its "source" clips."""
        if "before" not in stages:
            return {}
        picture = {stage: found[:: len(found) // _MOST_PICTURED + 1] for stage, found in stages.items()}
        if sources:
            step = sum(len(part.clips) for part in sources) // _MOST_PICTURED + 1
            sample = np.vstack([part.values[::step] for part in sources])
            picture["source"] = self.model.probabilities(sample, np.full(len(sample), ""), self.classes)
        return picture

    def _targets(self, labels: Labels) -> np.ndarray:
        """A label that the clip came with keeps its soft target."""
        numbers, own = class_numbers(labels, self.classes), self.adapter.target
        return np.where((numbers == own.labels)[:, None], own.targets, one_hot(numbers, len(self.classes)))

    def _earlier(self) -> TrainingSet | None:
        """The clips that the model keeps, less those labelled as a class that the user has now left out."""
        if (old := kept_rows(self.model)) is None:
            return None
        new = old.in_classes(class_numbers(self.classes, self.model.classes))
        return new.rows(new.labelled == old.labelled)

    def _counts(self, probabilities: np.ndarray | None) -> dict[str, int]:
        if probabilities is None:
            return {}
        counts = np.bincount(probabilities.argmax(axis=1), minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def _steps(self, fit: Fit, labelled: np.ndarray) -> Iterator[str]:
        yield f"Adapted to {len(labelled)} clips, {labelled.sum()} of them labelled."
        yield f"The classes are {', '.join(self.classes)}."
        if earlier := len(self.adapter.rows) - len(labelled):
            yield f"Kept {earlier} other clips from earlier adaptations."
        yield from fit.notes
        if new := [name for name in self.classes if name not in self.model.base_classes]:
            yield f"Learned {', '.join(new)} from the labels alone."
        if seen := int(np.sum(labelled & self.adapter.target.seen)):
            yield f"The base model was trained on {seen} of the labelled clips, so those give no held-out estimate."


def kept_rows(model: Model) -> TrainingSet | None:
    """The clips of a model's earlier adaptations."""
    if (kept := model.adaptation) is None:
        return None
    domains, speakers = np.full(len(kept.speakers), -1), np.array(kept.speakers, str)
    rows = TrainingSet(kept.features, kept.targets, domains, speakers, None, kept.fingerprints, kept.seen)
    return replace(rows, conversational=kept.conversational)


def with_adaptation(
    model: Model, target: Features, labelled: np.ndarray, adapter: Adapter, head: Head, targets: np.ndarray
) -> Model:
    """The model with a new adapted head. `labelled` masks the target, and `targets` are for the adapter's rows."""
    history = (*model.card.history, corpus_record("adapted", target.corpus, int(labelled.sum())))
    prints, old = target.fingerprints, model.seen
    seen = Seen(old.trained, _union(old.labelled, prints[labelled]), _union(old.unlabelled, prints[~labelled]))
    if history[-1] == history[-2] and all(map(np.array_equal, seen, old, strict=True)):
        history = history[:-1]
    rows, known = adapter.rows, np.abs(targets).sum(axis=1) > 0
    # Speakers take turns, so that a limit costs the clips of those who have most.
    by_speaker = np.lexsort((rows.speakers, known))
    groups = np.char.add(known.astype(str), rows.speakers)[by_speaker]
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    turns = by_speaker[np.argsort(np.arange(len(rows)) - first[group], kind="stable")]
    kept = rows.rows(
        chosen := np.sort(np.r_[turns[known[turns]][:MOST_KEPT_LABELLED], turns[~known[turns]][:MOST_KEPT]])
    )
    assert kept.fingerprints is not None and kept.seen is not None
    features, speakers = kept.features.astype(target.values.dtype), tuple(kept.speakers.tolist())
    adaptation = Adaptation(
        head,
        adapter.all_present,
        features,
        targets[chosen],
        speakers,
        kept.fingerprints,
        kept.seen,
        kept.conversational,
    )
    return Model(replace(model.card, history=history), model.base, model.base_classes, seen, adaptation)


def suggest(
    target: Inputs,
    n: int = 20,
    *,
    model: Model | PathLike | None = None,
    classes: Classes = None,
    alert: AlertRequest | None = None,
    splitting: Splitting = SPLITTING,
    reading: ReadOptions = READING,
    runtime: Runtime = RUNTIME,
) -> list[Clip]:
    """The `n` unlabelled clips most worth labelling, best first, given the target's and the model's labels."""
    if n < 1:
        raise OptionError(f"Cannot suggest {n} clips. Ask for one or more.")
    whole = corpus(target, reading=reading)
    if all(clip.label is not None for clip in whole.clips):
        raise CorpusError(f"Every clip of {whole.name} has a label already. Add clips with an empty label.")
    ready = Target.of(as_model(model), whole, classes, alert, splitting, runtime)
    return [ready.features.clips[row] for row in ready.suggest(ready.features.labels, n)]


def _union(fingerprints: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.unique(np.vstack([fingerprints, others]), axis=0)
