"""Continuous targets, such as arousal, by kernel ridge regression, and their adaptation by regressing the residuals.

Targets are shaped (clips, 2 x ratings): each rating or zero, and then whether each is there. A row with no rating is
thus all zero, like an unlabelled row of classes, so that the `Adapter` and its guard serve both.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from emotune.methods.adapter import Fit, Split
from emotune.methods.heads import Head
from emotune.methods.layers import Dense, GaussianKernel, Layer, through
from emotune.methods.training_set import TrainingSet

_COMPONENTS, _MOST_CENTRES, _MOST_ROWS = 768, 3000, 20_000
# In units of one over the total variance, and of the kernel's own variance.
_GAMMA, _PENALTIES = 0.5, (0.03, 0.1, 0.3, 1.0, 3.0)
_FOLDS = 5
# The prior variances of a target's offset, its change of slope and its kernel term, beside a noise of 1.
_OFFSET, _SLOPE, _LOCAL = 10.0, 0.3, 1.0


@dataclass(frozen=True, eq=False)
class RatingHead(Head):
    """`space` leads to where the `kernel` works, and `output` from its values to the ratings, within `bounds`."""

    space: tuple[Layer, ...]
    kernel: GaussianKernel
    output: Dense
    bounds: np.ndarray

    solver: ClassVar[str] = "emotune.methods.regression:RatingAdapter"

    def probabilities(self, features: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        """The ratings, in the form of the targets."""
        ratings = through((*self.space, self.kernel, self.output), features).clip(*self.bounds)
        return np.hstack([ratings, np.ones_like(ratings)])

    def probabilities_among(self, features: np.ndarray, speakers: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return self.probabilities(features, speakers)[:, classes]


def fit_ratings(data: TrainingSet, seed: int) -> RatingHead:
    """The penalty is chosen on held-out speakers, and the predictions are then given the ratings' own spread.

    Regression shrinks toward the mean, which the concordance correlation coefficient (Lin 1989) counts as an error.
    """
    from emotune.methods.staged import principal_subspace, standardise_corpora

    random = np.random.default_rng(seed)
    data = data.rows(np.sort(random.permutation(np.flatnonzero(data.labelled))[:_MOST_ROWS]))
    standardise, points = standardise_corpora(
        replace(data, domains=0 * data.domains).with_labels(np.full(len(data), -1)), 4.0
    )
    space: tuple[Layer, ...] = (standardise,)
    if points.shape[1] > _COMPONENTS:
        space += (principal_subspace(points, _COMPONENTS, random),)
        points = through(space[1:], points).astype(np.float32)
    kernel = GaussianKernel(
        points[np.sort(random.permutation(len(points))[:_MOST_CENTRES])], _GAMMA / (points.var(axis=0).sum() or 1)
    )
    # Nystrom's features, in which kernel regression is linear. They are exact if every row is a centre.
    own = through([kernel], kernel.centres)
    whitening = np.linalg.inv(np.linalg.cholesky(own + 1e-4 * np.eye(len(own)))).T.astype(np.float32)
    design = through([kernel], points).astype(np.float32) @ whitening
    units = np.unique(data.speakers if len(set(data.speakers)) >= _FOLDS else data.copies, return_inverse=True)[1]
    values, present = np.hsplit(data.targets, 2)
    fits = [
        _ridge(design[rows], column[rows], units[rows] % _FOLDS)
        for column, rows in zip(values.T, present.T > 0, strict=True)
    ]
    weights, bias = map(np.array, zip(*fits, strict=True))
    return RatingHead(space, kernel, Dense(whitening @ weights.T, bias), _bounds(data.targets))


def _ridge(design: np.ndarray, wanted: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights and a bias. One eigendecomposition gives every penalty's held-out predictions, fold by fold."""
    mean, centre = wanted.mean(), design.mean(axis=0)
    energies, axes = np.linalg.eigh((centred := design - centre).T @ centred)
    rotated, residual = centred @ axes, (wanted - mean).astype(np.float32)
    tried = []
    for penalty in _PENALTIES:
        shrunk = rotated / (np.maximum(energies, 0) + np.float32(penalty))
        weights, held_out = shrunk.T @ residual, np.zeros(len(wanted))
        for rows in (folds == fold for fold in np.unique(folds)):
            leverage = shrunk[rows] @ rotated[rows].T
            held_out[rows] = residual[rows] - np.linalg.solve(
                np.eye(rows.sum()) - leverage, residual[rows] - rotated[rows] @ weights
            )
        tried.append((np.mean((held_out - residual) ** 2), held_out.std(), weights))
    _, spread, weights = min(tried, key=lambda each: each[0])
    weights = axes @ weights * min(wanted.std() / (spread + 1e-12), 2)
    return weights, float(mean - centre @ weights)


class RatingAdapter:
    """The `Solver` for ratings: a Gaussian process on the base's errors, with an offset, a slope and a kernel term."""

    def __init__(self, base: RatingHead, target: TrainingSet, base_classes: np.ndarray, all_present: bool) -> None:
        self._base, self._features = base, target.features

    def fit(self, targets: np.ndarray, splits: Sequence[Split] = ()) -> Fit:
        if not len(rated := np.flatnonzero(targets.any(axis=1))):
            return Fit(self._base, ("Changed nothing, since ratings cannot be adapted without some of your own.",))
        held_out = np.full(targets.shape, np.nan) if splits else None
        for split in splits:
            assert held_out is not None
            head = self._head(split.labelled, targets) if len(split.labelled) else self._base
            held_out[split.scored] = head.probabilities(self._features[split.scored], split.scored)
        return Fit(
            self._head(rated, targets), ("Corrected the base model where the ratings disagree with it.",), held_out
        )

    def _head(self, rows: np.ndarray, targets: np.ndarray) -> RatingHead:
        base, rows = self._base, rows[:: len(rows) // _MOST_CENTRES + 1]
        points = through(base.space, self._features[rows])
        said, near = (
            through((base.kernel, base.output), points),
            through([replace(base.kernel, centres=points)], points),
        )
        gain, bias, local = np.ones(said.shape[1]), np.zeros(said.shape[1]), np.zeros(said.shape)
        for column, (values, present) in enumerate(zip(*np.vsplit(targets[rows].T, 2), strict=True)):
            if (known := present > 0).any():
                own, wanted = said[known, column], values[known]
                # Ratings on another scale than the base's are first brought to it, as far as their number allows.
                trust, (low, high) = len(own) / (len(own) + 3), base.bounds[:, column]
                outside = (
                    wanted.min() < 2 * low - high
                    or wanted.max() > 2 * high - low
                    or np.ptp(wanted) > 1.5 * (high - low)
                )
                scale = 1 + outside * trust * (wanted.std() / (own.std() + 1e-12) - 1)
                standard = (own - own.mean()) / (own.std() + 1e-12)
                covariance = _OFFSET + _SLOPE * np.outer(standard, standard) + _LOCAL * near[np.ix_(known, known)]
                shift = outside * (wanted.mean() - scale * own.mean())
                dual = np.linalg.solve(covariance + np.eye(len(own)), wanted - scale * own - shift)
                slope = _SLOPE * (standard @ dual) / (own.std() + 1e-12)
                gain[column], bias[column] = scale + slope, shift + _OFFSET * dual.sum() - slope * own.mean()
                local[known, column] = _LOCAL * dual
        kernel = replace(base.kernel, centres=np.vstack([base.kernel.centres, points], dtype=np.float32))
        output = Dense(np.vstack([base.output.weights * gain, local]), base.output.bias * gain + bias)
        ends = np.vstack([base.bounds * gain + bias, _bounds(targets[rows])])
        return RatingHead(base.space, kernel, output, np.array([np.nanmin(ends, axis=0), np.nanmax(ends, axis=0)]))


def _bounds(targets: np.ndarray) -> np.ndarray:
    """Each rating's lowest and highest value, (2, ratings), or NaN for one that no row has."""
    values, present = np.hsplit(targets, 2)
    known = np.ma.masked_where(present == 0, values)
    return np.array([known.min(axis=0).filled(np.nan), known.max(axis=0).filled(np.nan)])
