"""Training, adapting and scoring models of continuous targets, such as arousal and valence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from emotune.adaptation import FEWEST_TO_ESTIMATE, AdaptationSummary, kept_rows, with_adaptation
from emotune.dataset import Features, rating_targets, usable_features
from emotune.formats.manifest import manifest_rows
from emotune.methods.adapter import Adapter, Split, held_out
from emotune.methods.duplicates import are_among
from emotune.methods.regression import fit_ratings
from emotune.methods.training_set import joined
from emotune.model import DECIMALS, FeatureSet, Model, ModelCard, Seen
from emotune.records.clips import Clip, Corpus, Row
from emotune.records.errors import CorpusError, OptionError
from emotune.records.runtime import Runtime
from emotune.scoring import protocols
from emotune.scoring.folds import groups_of, headline_rows, make_folds, resampling_units
from emotune.scoring.metrics import RatingScore
from emotune.training import corpus_record, were_trained_on

_METHOD = "kernel ridge"
_FEWEST_RATED = 10


@dataclass(frozen=True)
class RatingEvaluation:
    """A score for each rating and setting. `predicted` holds each setting's values, (clips, ratings), for `clips`."""

    corpus: str
    protocol: str
    held_out: bool
    notes: tuple[str, ...]
    scores: tuple[RatingScore, ...]
    clips: tuple[Clip, ...] = field(repr=False)
    predicted: dict[str, np.ndarray] = field(repr=False)

    @property
    def ccc(self) -> float:
        return self.scores[0].ccc

    @property
    def rows(self) -> list[Row]:
        """Each clip's prediction in each setting."""
        names, described = list(dict.fromkeys(score.rating for score in self.scores)), list(manifest_rows(self.clips))
        return [
            row
            | {"setting": setting}
            | {f"predicted_{name}": value for name, value in zip(names, values, strict=False)}
            for setting, found in self.predicted.items()
            for row, values in zip(described, found.round(DECIMALS).tolist(), strict=True)
        ]

    def by(self, column: str) -> dict[str, tuple[RatingScore, ...]]:
        """The scores for each value of a manifest's column."""
        names, groups = list(dict.fromkeys(score.rating for score in self.scores)), groups_of(self.clips, column)
        return {
            value: _scores(self.clips, names, self.predicted, np.flatnonzero(rows)) for value, rows in groups.items()
        }

    def as_dict(self) -> dict[str, Any]:
        described = {"corpus": self.corpus, "protocol": self.protocol, "held_out": self.held_out, "notes": self.notes}
        return described | self.scores[0].as_dict() | {"scores": [score.as_dict() for score in self.scores]}


def check_no_class_options(**options: object) -> None:
    if given := [name for name, value in options.items() if value]:
        raise OptionError(f"--{given[0]} does not apply to ratings. Leave it out.")


def train_ratings(
    corpora: Sequence[Corpus], names: Sequence[str], features: FeatureSet, seed: int, runtime: Runtime
) -> Model:
    return _trained([usable_features(_rated(each, names), features, runtime) for each in corpora], names, seed)


def adapt_ratings(model: Model, whole: Corpus, runtime: Runtime) -> tuple[Model, AdaptationSummary]:
    """The model corrected by the target's ratings, and by those of its earlier adaptations."""
    target = usable_features(_rated(whole, model.classes, fewest=1), model.card.features, runtime)
    adapter = _adapter(model, target)
    fit, labelled = adapter.fit(adapter.target.targets), adapter.target.labelled
    steps = [f"Adapted to {len(labelled)} clips with ratings of {', '.join(model.classes)}.", *fit.notes]
    if fit.held_out is not None and len(rows := np.flatnonzero(~np.isnan(fit.held_out[:, 0]))) >= FEWEST_TO_ESTIMATE:
        found = {
            "before": model.base.probabilities_among(target.values, target.speakers, adapter.base_classes),
            "after": fit.held_out,
        }
        scores = _scores(target.clips, model.classes, found, rows)
        steps += [f"Held-out CCC of {each.rating} {each.setting}: {each.ccc:.2f}." for each in scores]
    adapted = with_adaptation(
        model, target, labelled, adapter, fit.head, adapter.targets_of_rows(adapter.target.targets)
    )
    return adapted, AdaptationSummary(whole.name, model.classes, tuple(steps))


def evaluate_ratings(
    whole: Corpus,
    model: Model | None,
    names: Sequence[str],
    features: FeatureSet,
    folds: int | None,
    seed: int,
    runtime: Runtime,
) -> RatingEvaluation:
    """Cross-validate within the corpus, or score a model as it is and after adapting it to the other half's ratings."""
    target = usable_features(_rated(whole, names), features, runtime)
    data, split = target.rated_set(names), make_folds(whole.name, target.clips, folds)
    rows = np.flatnonzero(headline_rows(target.clips, data.labelled) if folds is None else data.labelled)
    notes, found, is_held_out = [split.warning] if split.warning else [], {"alone": np.zeros(data.targets.shape)}, True
    if model is None:
        protocol = f"Cross-validation in {split.how}."
        for done, each in enumerate(splits := list(split.splits()), 1):
            head = fit_ratings(protocols.given_rows(data, each), seed)
            found["alone"][each.scored] = head.probabilities(data.features[each.scored], data.speakers[each.scored])
            runtime.progress("Folds", done, len(splits))
    else:
        protocol = f"Alone: the model as it is. All labels: adapted to the other half's ratings, with {split.how}."
        fitted = were_trained_on(model, target) | are_among(target.fingerprints, model.seen.labelled)
        new = held_out(replace(data, seen=fitted), Split(rows[:0], rows[:0], rows)).scored
        if len(new) < len(rows):
            notes.append(
                f"{len(rows) - len(new)} clips are not scored, because the model was fitted on them."
                if len(new)
                else "NOT a held-out score: the model was fitted on these clips. Score it on others."
            )
        rows, is_held_out = new if len(new) else rows, bool(len(new))
        found["alone"] = model.probabilities(target.values, target.speakers, model.classes)
        found["all labels"] = protocols.random_labels(_adapter(model, target), split, None)[0]
    clips, predicted = tuple(target.clips[row] for row in rows), {name: each[rows] for name, each in found.items()}
    return RatingEvaluation(
        whole.name, protocol, is_held_out, tuple(notes), _scores(target.clips, names, found, rows), clips, predicted
    )


def _rated(whole: Corpus, names: Sequence[str], fewest: int = _FEWEST_RATED) -> Corpus:
    """The clips that have a rating. To adapt, one rating of any kind will do; else each kind needs `fewest`."""
    counts = Counter(name for clip in whole.clips for name, _ in clip.ratings)
    if short := [name for name in names if (counts[name] if fewest > 1 else counts.total()) < fewest]:
        raise CorpusError(
            f"{whole.name} has {counts[short[0]]} clips with a rating of {short[0]!r}, and needs {fewest}. "
            "Give a table with a column of numbers under that name."
        )
    return whole.with_clips(clip for clip in whole.clips if clip.ratings)


def _trained(parts: Sequence[Features], names: Sequence[str], seed: int) -> Model:
    head = fit_ratings(joined(*(part.rated_set(names, domain) for domain, part in enumerate(parts))), seed)
    history = tuple(corpus_record("trained", part.corpus, len(part.clips)) for part in parts)
    card = ModelCard(tuple(names), _METHOD, parts[0].feature_set, history, ratings=True)
    return Model(card, head, card.classes, Seen.in_training(np.vstack([part.fingerprints for part in parts])))


def _adapter(model: Model, target: Features) -> Adapter:
    rows = replace(target.rated_set(model.classes), seen=were_trained_on(model, target))
    return Adapter(model.base, rows, np.arange(len(model.classes)), earlier=kept_rows(model))


def _scores(
    clips: Sequence[Clip], names: Sequence[str], found: dict[str, np.ndarray], rows: np.ndarray
) -> tuple[RatingScore, ...]:
    (values, present), units = np.hsplit(rating_targets(clips, names), 2), resampling_units(clips)[0]
    return tuple(
        RatingScore(name, setting, values[own, column], predicted[own, column], units[own])
        for column, name in enumerate(names)
        if len(own := rows[present[rows, column] > 0]) > 1
        for setting, predicted in found.items()
    )
