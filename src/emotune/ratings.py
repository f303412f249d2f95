"""Training and adapting models of continuous targets, such as arousal and valence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emotune.adaptation import FEWEST_TO_ESTIMATE, AdaptationSummary, kept_rows, with_adaptation
from emotune.dataset import Features, rating_targets, usable_features
from emotune.methods.adapter import Adapter
from emotune.methods.regression import fit_ratings
from emotune.methods.training_set import joined
from emotune.model import FeatureSet, Model, ModelCard, Seen
from emotune.records.clips import Clip, Corpus
from emotune.records.errors import CorpusError, OptionError
from emotune.records.runtime import Runtime
from emotune.scoring.folds import resampling_units
from emotune.scoring.metrics import RatingScore, scores_on
from emotune.training import corpus_record, were_trained_on

RATING_METHOD = "kernel ridge"
_FEWEST_RATED = 10


def check_no_class_options(**options: object) -> None:
    if given := [name for name, value in options.items() if value]:
        raise OptionError(f"--{given[0]} does not apply to ratings. Leave it out.")


def train_ratings(
    corpora: Sequence[Corpus], names: Sequence[str], features: FeatureSet, seed: int, runtime: Runtime
) -> Model:
    parts = [usable_features(rated_clips(each, names), features, runtime) for each in corpora]
    head = fit_ratings(joined(*(part.rated_set(names, domain) for domain, part in enumerate(parts))), seed)
    history = tuple(corpus_record("trained", part.corpus, len(part.clips)) for part in parts)
    card = ModelCard(tuple(names), RATING_METHOD, parts[0].feature_set, history, ratings=True)
    return Model(card, head, card.classes, Seen.in_training(np.vstack([part.fingerprints for part in parts])))


def adapt_ratings(model: Model, whole: Corpus, runtime: Runtime) -> tuple[Model, AdaptationSummary]:
    """The model corrected by the target's ratings, and by those of its earlier adaptations."""
    target = usable_features(rated_clips(whole, model.classes, fewest=1), model.card.features, runtime)
    adapter = rating_adapter(model, target)
    targets = adapter.target.targets
    fit = adapter.fit(targets)
    steps = [f"Adapted to {len(targets)} clips with ratings of {', '.join(model.classes)}.", *fit.notes]
    if fit.held_out is not None and (rows := ~np.isnan(fit.held_out[:, 0])).sum() >= FEWEST_TO_ESTIMATE:
        base = model.base.probabilities_among(target.values, target.speakers, adapter.base_classes)
        before, after = (
            scores_on(rating_scores(target.clips, model.classes, "", found), rows) for found in (base, fit.held_out)
        )
        steps += [
            f"Held-out concordance (CCC) for {old.rating} went from {old.ccc:.2f} to {new.ccc:.2f}."
            for old, new in zip(before, after, strict=True)
        ]
    labelled = adapter.target.labelled
    adapted = with_adaptation(model, target, labelled, adapter, fit.head, adapter.targets_of_rows(targets))
    return adapted, AdaptationSummary(whole.name, model.classes, tuple(steps))


def rated_clips(whole: Corpus, names: Sequence[str], fewest: int = _FEWEST_RATED) -> Corpus:
    """The clips that have a rating. To adapt, one rating of any kind will do; else each kind needs `fewest`."""
    counts = Counter(name for clip in whole.clips for name, _ in clip.ratings)
    if short := [name for name in names if (counts[name] if fewest > 1 else counts.total()) < fewest]:
        raise CorpusError(
            f"{whole.name} has {counts[short[0]]} clips with a rating of {short[0]!r}, and needs {fewest}. "
            "Give a table with a column of numbers under that name."
        )
    return whole.with_clips(clip for clip in whole.clips if clip.ratings)


def rating_adapter(model: Model, target: Features) -> Adapter:
    rows = replace(target.rated_set(model.classes), seen=were_trained_on(model, target))
    return Adapter(model.base, rows, np.arange(len(model.classes)), earlier=kept_rows(model))


def rating_scores(
    clips: Sequence[Clip], names: Sequence[str], setting: str, predicted: np.ndarray
) -> list[RatingScore]:
    """A score for each of the ratings `names`, which are the first columns of `predicted`."""
    values, present = np.hsplit(rating_targets(clips, names), 2)
    truth, units = np.where(present, values, np.nan), resampling_units(clips)[0]
    return [RatingScore(name, setting, truth[:, n], predicted[:, n], units) for n, name in enumerate(names)]
