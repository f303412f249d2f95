"""Training a base model on labelled corpora."""

from dataclasses import replace

import numpy as np

from emotune.methods.ridge.confidence import matching_sharpness
from emotune.methods.ridge.discriminant import Discriminant, Penalties, fit_discriminant
from emotune.methods.ridge.scorer import REACH_FROM_ONE_CORPUS, RidgeScorer, closeness
from emotune.methods.ridge.speakers import Speakers
from emotune.methods.training_set import TrainingSet
from emotune.records.runtime import Progress

_FOLDS = 4
_SHARPNESS, _SHARPNESS_PRIOR_CLIPS = 0.3, 10
_MOST_ROWS_HELD_OUT = 6000


def train_base(data: TrainingSet, views: int, penalties: Penalties, progress: Progress) -> RidgeScorer:
    """Every row is labelled, and every class has a row.

    Classes look further apart on the training clips than they will on new ones. So the distance between them, the
    noise and the sharpness of the probabilities are measured on held-out speakers or, given three, corpora.
    """
    sample = data.rows(_sample(len(data)))
    corpora = np.unique(sample.domains, return_inverse=True)[1]
    by_corpus = corpora.max() >= 2
    folds = corpora % _FOLDS if by_corpus else Speakers(sample.speakers, sample.domains).folds(_FOLDS)
    trials = []
    for fold in range(_FOLDS):
        trials += _trial(sample, folds == fold, views, penalties)
        progress("Training", fold + 1, _FOLDS + 1)
    whole = fit_discriminant(data, views, penalties)
    progress("Training", _FOLDS + 1, _FOLDS + 1)
    reach, noise, sharpness = _calibrate(trials or [(whole, sample)], whole)
    # The trials learned from a part of the data, and so were wrong more often than the whole model will be.
    sharpness *= (len(trials) / (len(trials) - 1)) ** 0.6 if len(trials) > 1 else 1
    projection = (whole.projection / noise).astype(np.float32)
    return RidgeScorer(
        projection=projection,
        prototypes=whole.prototypes * reach / noise,
        log_prior=np.zeros(data.n_classes),
        speakers=(),
        offsets=(whole.centre @ projection)[None],
        sharpness=(sharpness, sharpness),
        reach=1.0 if by_corpus else REACH_FROM_ONE_CORPUS,
        scale=whole.scale.astype(np.float32),
    )


def _sample(count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:_MOST_ROWS_HELD_OUT])


def _trial(
    data: TrainingSet, held: np.ndarray, views: int, penalties: Penalties
) -> list[tuple[Discriminant, TrainingSet]]:
    """A discriminant and the rows that it has not seen, if there are enough classes on both sides."""
    classes = np.unique(data.labels[~held])
    scored = held & np.isin(data.labels, classes)
    if len(classes) < 2 or not scored.any():
        return []
    renumbered = replace(data, labels=np.searchsorted(classes, data.labels), n_classes=len(classes))
    return [(fit_discriminant(renumbered.rows(~held), views, penalties), renumbered.rows(scored))]


def _calibrate(trials: list[tuple[Discriminant, TrainingSet]], whole: Discriminant) -> tuple[float, float, float]:
    """The share of the prototypes' length that new clips reach, the noise around that, and the sharpness."""
    points = [(rows.features - fit.centre) @ fit.projection for fit, rows in trials]
    seen, expected, freedom = [], [], 0
    for (fit, rows), found in zip(trials, points, strict=True):
        speakers, ideal = Speakers(rows.speakers, rows.domains), fit.prototypes[rows.labels]
        # Speakers are taken out if most have several emotions to compare.
        centred = [values - speakers.means(values)[speakers.of_row] for values in (found, ideal)]
        mixed = centred[1].var() > ideal.var(axis=0).mean() / 2
        seen.append((centred[0] if mixed else found).ravel())
        expected.append((centred[1] if mixed else ideal).ravel())
        freedom += (len(rows) - mixed * len(speakers)) * found.shape[1]
    x, y = np.concatenate(expected), np.concatenate(seen)
    reach = float(np.clip(x @ y / (x @ x + 1e-12), 0.05, 1))
    spread = np.mean(whole.prototypes**2) * reach**2
    noise = float(np.sqrt((np.sum((y - reach * x) ** 2) + 3 * spread + 1e-12) / (freedom + 3)))
    scored = [
        (closeness(found, fit.prototypes * reach) / noise**2, rows.labels)
        for (fit, rows), found in zip(trials, points, strict=True)
    ]
    return reach, noise, matching_sharpness(scored, _SHARPNESS, _SHARPNESS_PRIOR_CLIPS)
