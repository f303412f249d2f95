"""Placing an alert's threshold, so that a chosen share of the other clips of new speakers reach it.

A few labels cannot show a rate of one in a hundred, so every clip helps. Each is scored by a model that was adapted
without its voice. A logistic regression on the labelled ones turns a score into the chance that the clip is not of
the class, and a tail is fitted to the other clips' scores with those chances as weights (peaks over threshold). Which
clips were labelled may depend on their scores, as with `suggest`, without biasing that regression.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy  # Its parts load on first use, which adapting without an alert never comes to.

from emotune.methods.adapter import Adapter, Split, held_out
from emotune.methods.heads import Head, softmax
from emotune.methods.ridge.head import RidgeHead
from emotune.methods.ridge.speakers import Speakers
from emotune.methods.ridge.voices import voice_groups, without_emotion
from emotune.methods.training_set import TrainingSet
from emotune.model import DECIMALS, Alert
from emotune.records.clips import AlertRequest
from emotune.records.errors import CorpusError, OptionError, choose
from emotune.records.labels import canonical_label

_FOLDS, _LARGEST_FOLD = 3, 0.8
_DRAWS = 400
# The prior of the regression's log-slope and intercept on the score's log-odds. A model that was trained on evenly
# mixed classes tends to overstate a rare one.
_PRIOR_MEAN, _PRIOR_SPREAD = np.array([0.2, -1.5]), np.array([0.5, 2.0])
# The chance that the true rate is no higher than the one asked for.
_SURE = 2 / 3
_TAIL_CLIPS, _LEAST_EXCESS = 30, 1e-3
# A gap ends under this share of the class, and needs so many of its clips to show.
_WELL_ABOVE, _FEWEST_OF_CLASS = 0.75, 5
# At least so many of new speakers' other clips get even odds or better for the class. Odds half as high double that.
_RATE_AT_EVEN_ODDS = 0.01
# How far the log-odds of a few new speakers lie from those of the target's, as a standard deviation.
_NEW_SPEAKERS_SPREAD = 0.9
_FEWEST_CLIPS, _MOST_CLIPS = 20, 5000


def checked_request(request: AlertRequest | tuple[str, float] | str, classes: Sequence[str]) -> AlertRequest:
    name, rate = AlertRequest(request) if isinstance(request, str) else request
    if not 0 < rate < 0.5:
        raise OptionError(f"The false-alarm rate is {rate}. Give a share between 0 and 0.5, such as 0.01 for 1 %.")
    return AlertRequest(choose("class", canonical_label(name) or "", {each: each for each in classes}), rate)


def place_alert(request: AlertRequest, adapter: Adapter, targets: np.ndarray, head: Head, number: int) -> Alert:
    """The alert for class `number` of the `head` that was adapted with `targets` for the adapter's rows."""
    rows = replace(adapter.rows, targets=targets, seen=None)
    rows = rows.rows(np.sort(np.argsort(~rows.labelled, kind="stable")[:_MOST_CLIPS]))
    units = np.unique(np.where(rows.speakers == "", rows.copies.astype(str), rows.speakers), return_inverse=True)[1]
    if units.max() + 1 < _FOLDS:
        units = np.unique(rows.copies, return_inverse=True)[1]
    if len(np.unique(rows.copies)) < _FEWEST_CLIPS:
        raise CorpusError(f"An alert needs {_FEWEST_CLIPS} different clips or more. Give more recordings.")

    def as_strangers(head: Head) -> np.ndarray:
        found = head.probabilities_among(rows.features, np.full(len(rows), ""), np.arange(rows.n_classes))
        return _log_odds(found[:, number])

    final, log_odds = as_strangers(head), np.zeros(len(rows))
    folds = _folds(rows, units, head)
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold)
        given = held_out(rows, Split(np.setdiff1d(np.arange(len(rows)), held), held[:0], held)).labelled
        others = Adapter(adapter.base, rows.rows(given), adapter.base_classes, all_present=adapter.all_present)
        found = as_strangers(others.fit(others.target.targets, validate=False).head)
        # Each model has its own temperature and prior, so its scale is matched to the final one's on the shared clips.
        log_odds[held] = (found[held] - found[given].mean()) * final[given].std() / (found[given].std() + 1e-9)
        log_odds[held] += final[given].mean()
    truth = np.where(rows.labelled, rows.labels == number, np.nan)
    return Alert(request.name, *threshold_for(scipy.special.expit(log_odds), truth, units, request.false_alarms))


def _folds(rows: TrainingSet, units: np.ndarray, head: Head) -> np.ndarray:
    """Folds of unlike voices where the model can tell them. Ids are often missing, or name one agent in many ways."""
    if isinstance(head, RidgeHead) and (axes := head.voice_axes) is not None:
        labels = head.probabilities(rows.features, rows.speakers)
        voices = without_emotion(rows.features[:, : len(axes)] @ axes, labels)
        groups = voice_groups(voices, Speakers(units.astype(str)), _FOLDS)
        if np.bincount(groups).max() <= _LARGEST_FOLD * len(rows):
            return groups
    return units % _FOLDS


def threshold_for(
    scores: np.ndarray, truth: np.ndarray, units: np.ndarray, rate: float
) -> tuple[float, float, float, tuple[float, float]]:
    """A threshold whose false-alarm rate is probably at most `rate`; that rate; the expected one; and its bounds.

    `truth` is 1 or 0 for a labelled clip and NaN for another. The bounds come from the regression's doubt, from a
    Bayesian bootstrap over the `units`, such as speakers, and from how new speakers differ.
    """
    order = np.argsort(-scores, kind="stable")
    log_odds, truth, units, random = _log_odds(scores[order]), truth[order], units[order], np.random.default_rng(0)
    design, labelled = np.c_[log_odds, np.ones(len(scores))], ~np.isnan(truth)
    chances = scipy.special.expit(_coefficients(design[labelled], truth[labelled], random) @ design.T)
    others = np.where(labelled, truth == 0, random.random(chances.shape) > chances)
    weights = (others + 1e-9) * random.exponential(size=(_DRAWS, units.max() + 1))[:, units]
    above = np.cumsum(weights, axis=1) / weights.sum(axis=1, keepdims=True)
    # The highest one or two clips would be a matter of luck, so an exponential tail is fitted to the highest thirty.
    tail = max(min(_TAIL_CLIPS / (others.sum(axis=1).mean() + 1e-9), 0.5), 2 * rate)
    start = log_odds[(above >= tail).argmax(axis=1)]
    in_tail = np.diff(np.minimum(above, tail), axis=1, prepend=0) / tail
    excess = np.maximum(in_tail @ log_odds - start, _LEAST_EXCESS)
    threshold = np.quantile(start + excess * np.log(tail / rate), _SURE)
    # New speakers can score higher than any of these, so a gap under the class's own clips is shared.
    own = np.cumsum(1 - others.mean(axis=0))
    if own[-1] >= _FEWEST_OF_CLASS:
        middle, lower = log_odds[np.searchsorted(own, np.array([0.5, _WELL_ABOVE]) * own[-1])]
        # A few speakers who all score low tell less than the model's own odds do, unless the class scores low too.
        threshold = max(threshold, (threshold + lower) / 2, min(np.log(_RATE_AT_EVEN_ODDS / rate), middle))
    shifts = np.array([np.zeros(_DRAWS), random.normal(0, _NEW_SPEAKERS_SPREAD, _DRAWS)])
    rates, of_others = np.exp(np.minimum(np.log(tail) - (threshold - start - shifts) / excess, 0))
    low, high = np.percentile(of_others, [5, 95]).tolist()
    return max(round(float(scipy.special.expit(threshold)), DECIMALS), 1e-6), rate, float(rates.mean()), (low, high)


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return scipy.special.logit(probabilities.clip(1e-6, 1 - 1e-6))


def _coefficients(design: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Draws, (draws, 2), from the posterior of a logistic regression, by importance sampling from its prior."""
    draws = _PRIOR_MEAN + _PRIOR_SPREAD * random.standard_normal((20 * _DRAWS, 2))
    draws[:, 0] = np.exp(draws[:, 0])
    step = len(truth) // 1000 + 1
    likelihood = scipy.special.log_expit((draws @ design[::step].T) * (2 * truth[::step] - 1)).sum(axis=1)
    return random.choice(draws, _DRAWS, p=softmax(likelihood))
