"""Training a base model: shrinkage linear discriminant analysis on each view, calibrated on held-out data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from emotune.methods.ridge.head import RidgeHead, bias_for_share, closeness, mean_square_z
from emotune.methods.ridge.speakers import Speakers
from emotune.methods.ridge.voices import voice_axes
from emotune.methods.temperature import matching_temperature
from emotune.methods.training_set import TrainingSet
from emotune.records.runtime import Progress

_SPEAKER_PRIOR_CLIPS = 3
_WIDEST_VIEW = 1280
_FOLDS = 4
_TEMPERATURE, _TEMPERATURE_PRIOR_CLIPS = 1 / 0.3, 10
_MOST_ROWS_HELD_OUT = 6000
_USUAL_SHARE = 0.98
# The covariance of a background takes over most of the ridge's work.
_BACKGROUND_PENALTY, _RIDGE_BESIDE_BACKGROUND = 1.5, 0.2
_NEUTRAL_IN_BACKGROUND, _RARE_PRIOR = 0.98, 0.25
# Emotion is fainter in everyday speech than in any acted corpus that could be held out.
_EVERYDAY_TEMPERATURE = 1.25


@dataclass(frozen=True)
class Penalties:
    """What is added to the covariance within classes: the identity, that of speakers, and that of degraded audio."""

    ridge: float = 1.0
    speakers: float = 0.3
    distortions: float = 0.3


class Discriminant(NamedTuple):
    """(features - centre) @ projection puts the training classes' means at `prototypes`."""

    centre: np.ndarray
    scale: np.ndarray
    projection: np.ndarray
    prototypes: np.ndarray


def fit_discriminant(data: TrainingSet, views: int, penalties: Penalties) -> Discriminant:
    """Every row is labelled, and every class has a row."""
    effects = _Effects(data)
    parts = [_fit_view(data, columns, effects, penalties) for columns in _view_columns(data, views)]
    centre, scale, weights, means = (np.concatenate(part).astype(np.float64) for part in zip(*parts, strict=True))
    weights /= len(parts)
    axes = span_of(means.T @ weights)
    return Discriminant(centre, scale, weights @ axes, means.T @ weights @ axes)


def _view_columns(data: TrainingSet, views: int) -> list[slice]:
    width = data.features.shape[1]
    edges = np.linspace(0, width, min(width, max(views, -(-width // _WIDEST_VIEW))) + 1).astype(int)
    return [slice(*span) for span in pairwise(edges)]


def span_of(gram: np.ndarray) -> np.ndarray:
    """Weights that turn products with the centred class means into coordinates in the space that they span."""
    values, vectors = np.linalg.eigh((gram + gram.T) / 2)
    kept = values > values[-1] * 1e-5
    return vectors[:, kept] / np.sqrt(values[kept]) if kept.any() else np.zeros((len(gram), 1))


class _Effects:
    """Splits features into class, corpus and speaker effects, all estimated together.

    Plain centring would take the emotion out of a speaker who has only one, and out of a corpus with other classes.
    A model with a background is meant for none of its corpora in particular, so there each corpus weighs the same.
    """

    def __init__(self, data: TrainingSet) -> None:
        self.speakers = Speakers(data.speakers, data.domains)
        corpora = np.unique(data.domains, return_inverse=True)[1]
        self.design = np.hstack([data.targets, np.eye(corpora.max() + 1)[corpora]])
        within = self.design - self.speakers.means(self.design, _SPEAKER_PRIOR_CLIPS)[self.speakers.of_row]
        weights = np.ones(len(data)) if data.background is None else 1 / np.bincount(corpora)[corpora]
        self.weights = (weights / weights.mean()).astype(np.float32)[:, None]
        within *= self.weights
        # Whatever could belong to a class or to a corpus goes to the class.
        penalty = np.diag(1e-2 * (np.arange(self.design.shape[1]) >= data.n_classes))
        self.solver = np.linalg.solve(within.T @ self.design + penalty, within.T).astype(np.float32)
        self.design = self.design.astype(np.float32)


def _fit_view(
    data: TrainingSet, columns: slice, effects: _Effects, penalties: Penalties
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    origin = data.features[:, columns].mean(axis=0, dtype=np.float64).astype(data.features.dtype)
    residuals = (data.features[:, columns] - origin).astype(np.float32, copy=False)
    total = residuals.std(axis=0)
    fixed = effects.solver @ residuals
    residuals -= effects.design @ fixed
    speaker_means = effects.speakers.means(residuals, _SPEAKER_PRIOR_CLIPS)
    residuals -= speaker_means[effects.speakers.of_row]
    residuals *= np.sqrt(effects.weights)
    centre = fixed[: data.n_classes].mean(axis=0)
    means = fixed[: data.n_classes] - centre
    # A feature that never varies, but for rounding, gets no weight.
    varies = total > 1e-6 * np.abs(origin) + 1e-30
    scale = np.where(varies, np.sqrt(residuals.var(axis=0) + means.var(axis=0) + (total / 100) ** 2), np.inf)
    residuals /= scale
    speaker_weights = np.bincount(effects.speakers.of_row, effects.weights[:, 0]) * penalties.speakers
    speaker_means *= np.sqrt(speaker_weights, dtype=np.float32)[:, None] / scale
    residuals /= np.sqrt(np.float32(len(data)))
    nuisances, ridge = [residuals, speaker_means / np.sqrt(np.float32(len(data)))], penalties.ridge
    if len(moves := data.distortions[:, columns]):
        nuisances.append(moves / scale * (penalties.distortions / len(moves)) ** 0.5)
    if data.background is not None:
        ordinary = data.background[:, columns] - data.background[:, columns].mean(axis=0)
        nuisances.append(ordinary / scale * (_BACKGROUND_PENALTY / len(ordinary)) ** 0.5)
        ridge *= _RIDGE_BESIDE_BACKGROUND
    weights = _solve(nuisances, ridge, (means / scale).T)
    return origin + centre, np.where(varies, scale, 1), weights / scale[:, None], means.T


def _solve(parts: Sequence[np.ndarray], ridge: float, wanted: np.ndarray) -> np.ndarray:
    """Solve (the sum of part.T @ part + ridge) @ weights = wanted. With few rows, Woodbury's identity is quicker."""
    # Not SciPy's Cholesky: it brings a second BLAS, whose threads fight NumPy's.
    if 3 * sum(map(len, parts)) < 2 * len(wanted):
        rows = np.vstack(parts, dtype=np.float64)
        return (wanted - rows.T @ np.linalg.solve(rows @ rows.T + ridge * np.eye(len(rows)), rows @ wanted)) / ridge
    covariance = sum((part.T @ part for part in parts), ridge * np.eye(len(wanted), dtype=np.float32))
    return np.linalg.solve(covariance, wanted)


def train_base(data: TrainingSet, views: int, penalties: Penalties, progress: Progress) -> RidgeHead:
    """Every row is labelled, and every class has a row.

    Classes look further apart on the training clips than they will on new ones. So the distance between them, the
    noise and the temperature of the probabilities are measured on held-out speakers or, given three, corpora.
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
    separation, noise, temperature = _calibrate(trials or [(whole, sample)], whole)
    # The trials learned from a part of the data, and so were wrong more often than the whole model will be.
    temperature /= (len(trials) / (len(trials) - 1)) ** 0.6 if len(trials) > 1 else 1
    temperature *= 1 if data.background is None else _EVERYDAY_TEMPERATURE
    projection = (whole.projection / noise).astype(np.float32)
    distances = mean_square_z(sample.features, whole.centre.astype(np.float32), whole.scale.astype(np.float32))
    head = RidgeHead(
        projection=projection,
        prototypes=whole.prototypes * separation / noise,
        log_prior=np.zeros(data.n_classes),
        speakers=(),
        offsets=(whole.centre @ projection)[None],
        temperatures=(temperature, temperature),
        scale=whole.scale.astype(np.float32),
        centre=whole.centre.astype(np.float32),
        usual_distance=float(np.quantile(distances, _USUAL_SHARE) + 1e-12),
        # An encoder's lowest layer holds most of the voice.
        voice_axes=voice_axes(data, _view_columns(data, views)[0]),
    )
    return head if data.background is None else _with_everyday_prior(head, data.background, data.neutral, data.rare)


def _with_everyday_prior(
    head: RidgeHead, background: np.ndarray, neutral: int | None, rare: Sequence[int]
) -> RidgeHead:
    """Make the rare classes less likely, and neutral so much likelier that most of the background comes out as it."""
    log_prior = np.zeros(len(head.prototypes))
    log_prior[list(rare)] = np.log(_RARE_PRIOR)
    if neutral is not None:
        points = background @ head.projection - head.offsets[-1]
        scores = closeness(points, head.prototypes) / head.temperatures[-1] + log_prior
        log_prior[neutral] = bias_for_share(scores, neutral, _NEUTRAL_IN_BACKGROUND)
    return replace(head, log_prior=log_prior)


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
    renumbered = data.in_classes(classes)
    return [(fit_discriminant(renumbered.rows(~held), views, penalties), renumbered.rows(scored))]


def _calibrate(trials: list[tuple[Discriminant, TrainingSet]], whole: Discriminant) -> tuple[float, float, float]:
    """The share of the prototypes' length that new clips reach, the noise around that, and the temperature."""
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
    separation = float(np.clip(x @ y / (x @ x + 1e-12), 0.05, 1))
    spread = np.mean(whole.prototypes**2) * separation**2
    noise = float(np.sqrt((np.sum((y - separation * x) ** 2) + 3 * spread + 1e-12) / (freedom + 3)))
    scored = [
        (closeness(found, fit.prototypes * separation) / noise**2, rows.labels)
        for (fit, rows), found in zip(trials, points, strict=True)
    ]
    return separation, noise, matching_temperature(scored, _TEMPERATURE, _TEMPERATURE_PRIOR_CLIPS)
