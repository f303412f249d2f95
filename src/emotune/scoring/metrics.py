"""Scores, in per cent, with intervals from resampling speakers."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

_RESAMPLES = 1000
_MOST_UNITS = 2000
_BINS = 10
_Z = 1.96


@dataclass(frozen=True)
class Score:
    """How one `system` did in one `setting`.

    `truth` holds class numbers, and `units` the speaker, or else the recording, of each clip. `probabilities` are
    shaped (repeats, clips, classes), and every figure is the mean over the repeats.
    """

    system: str
    setting: str
    classes: tuple[str, ...]
    truth: np.ndarray = field(repr=False)
    probabilities: np.ndarray = field(repr=False)
    units: np.ndarray = field(repr=False)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.probabilities.argmax(axis=2)

    def on(self, rows: np.ndarray) -> Score:
        """The score on the clips of a mask."""
        return replace(self, truth=self.truth[rows], probabilities=self.probabilities[:, rows], units=self.units[rows])

    @cached_property
    def hits(self) -> np.ndarray:
        """For each clip, the share of the repeats that got it right."""
        return (self.predicted == self.truth).mean(axis=0)

    @cached_property
    def confusion(self) -> np.ndarray:
        """Clips by true class (rows) and predicted class (columns)."""
        size = len(self.classes)
        counts = np.bincount((self.truth * size + self.predicted).ravel(), minlength=size * size).reshape(size, size)
        return counts if len(self.predicted) == 1 else counts / len(self.predicted)

    @property
    def recall(self) -> dict[str, float]:
        """For the classes that have clips."""
        rows = zip(self.classes, np.diag(self.confusion), self.confusion.sum(axis=1), strict=True)
        return {name: float(100 * right / total) for name, right, total in rows if total}

    @property
    def precision(self) -> dict[str, float]:
        """For the classes that were predicted."""
        columns = zip(self.classes, np.diag(self.confusion), self.confusion.sum(axis=0), strict=True)
        return {name: float(100 * right / total) for name, right, total in columns if total}

    @property
    def uar(self) -> float:
        return float(np.mean(list(self.recall.values())))

    @property
    def accuracy(self) -> float:
        return float(100 * self.hits.mean())

    @property
    def macro_f1(self) -> float:
        actual, claimed = self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        return float(np.mean(200 * np.diag(self.confusion)[actual > 0] / (actual + claimed)[actual > 0]))

    @cached_property
    def reliability(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Mean confidence, accuracy and share of clips, from 0 to 1, in each tenth of confidence that has any."""
        confidence, right = self.probabilities.max(axis=2).ravel(), (self.predicted == self.truth).ravel()
        bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
        sizes = np.bincount(bins)
        claimed, reached = (np.bincount(bins, values)[sizes > 0] / sizes[sizes > 0] for values in (confidence, right))
        return claimed, reached, sizes[sizes > 0] / len(bins)

    @property
    def calibration_error(self) -> float:
        """The expected calibration error, from 0 to 1."""
        claimed, reached, share = self.reliability
        return float(np.abs(claimed - reached) @ share)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """95 % for the UAR. Resampling sees no doubt in eight right out of eight, so it is widened to Wilson's."""
        sizes = [size for size in self.confusion.sum(axis=1).tolist() if size]
        least, most = (100 * wilson_bounds(self.uar / 100, len(sizes) ** 2 / sum(1 / size for size in sizes))).tolist()
        low, high = _central(self._resampled)
        return max(min(least, low), 0), min(max(most, high), 100)

    def paired_interval(self, other: Score) -> tuple[float, float]:
        """95 % for this UAR less the other's, on the same clips and the same resamples."""
        return _central(self._resampled - other._resampled)

    @cached_property
    def _resampled(self) -> np.ndarray:
        units = _numbered(self.units)
        count, size = units.max() + 1, len(self.classes)
        cells = units * size + self.truth
        right, total = (np.bincount(cells, w, count * size).reshape(count, size) for w in (self.hits, None))
        draws = _resamples(count)
        right, total = draws @ right, draws @ total
        return 100 * (right / np.maximum(total, 1)).sum(axis=1) / (total > 0).sum(axis=1)

    def as_dict(self) -> dict[str, Any]:
        return {
            "system": self.system,
            "setting": self.setting,
            "uar": self.uar,
            "uar_interval": list(self.interval),
            "accuracy": self.accuracy,
            "macro_f1": self.macro_f1,
            "calibration_error": self.calibration_error,
            "recall": self.recall,
            "precision": self.precision,
            "classes": list(self.classes),
            "confusion": self.confusion.tolist(),
        }


@dataclass(frozen=True)
class RatingScore:
    """How well one rating was predicted in one `setting`.

    `truth` is NaN for a clip without this rating. `units` holds each clip's speaker, or else its recording.
    """

    rating: str
    setting: str
    truth: np.ndarray = field(repr=False)
    predicted: np.ndarray = field(repr=False)
    units: np.ndarray = field(repr=False)

    def on(self, rows: np.ndarray) -> RatingScore:
        """The score on the clips of a mask."""
        return replace(self, truth=self.truth[rows], predicted=self.predicted[rows], units=self.units[rows])

    @property
    def clips(self) -> int:
        """How many clips have this rating."""
        return int(np.sum(~np.isnan(self.truth)))

    @property
    def ccc(self) -> float:
        """Lin's concordance correlation coefficient, from -1 to 1."""
        return float(self._concordance(np.ones((1, len(self._sums))))[0])

    @cached_property
    def interval(self) -> tuple[float, float]:
        """95 % for the CCC."""
        return _central(self._concordance(_resamples(len(self._sums))))

    @cached_property
    def _sums(self) -> np.ndarray:
        rated = self.on(~np.isnan(self.truth))
        units, x, y = _numbered(rated.units), rated.truth, rated.predicted
        return np.transpose([np.bincount(units, each) for each in (None, x, y, x * x + y * y, x * y)])

    def _concordance(self, draws: np.ndarray) -> np.ndarray:
        totals = draws @ self._sums
        x, y, squares, products = (totals[:, 1:] / totals[:, :1]).T
        return 2 * (products - x * y) / np.maximum(squares - 2 * x * y, 1e-300)

    def as_dict(self) -> dict[str, Any]:
        return {
            "rating": self.rating,
            "setting": self.setting,
            "clips": self.clips,
            "ccc": self.ccc,
            "ccc_interval": list(self.interval),
            "rmse": float(np.sqrt(np.nanmean((self.truth - self.predicted) ** 2))),
        }


def scores_on[S: (Score, RatingScore)](scores: Iterable[S], rows: np.ndarray) -> tuple[S, ...]:
    """The scores on the clips of a mask, less those of a rating that fewer than two of the clips have."""
    narrowed = (score.on(rows) for score in scores)
    return tuple(score for score in narrowed if not isinstance(score, RatingScore) or score.clips > 1)


def _numbered(units: np.ndarray) -> np.ndarray:
    """From 0 without gaps. Very many units are pooled, to bound the cost of resampling."""
    return np.unique(units, return_inverse=True)[1] % _MOST_UNITS


@lru_cache(maxsize=1)
def _resamples(count: int) -> np.ndarray:
    """How often each unit is drawn, (resamples, units). They are always the same, so that scores can be paired."""
    return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES).astype(float)


def wilson_bounds(share: np.ndarray | float, count: np.ndarray | float) -> np.ndarray:
    """The lower and upper 95 % bounds of proportions."""
    reach = _Z * np.sqrt(share * (1 - share) * count + _Z**2 / 4)
    return (share * count + _Z**2 / 2 + np.array([-reach, reach])) / (count + _Z**2)


def _central(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
