"""Bringing features of any corpus and any width to one scale and an affordable size."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from emotune.methods.layers import Dense, Standardise, blocks
from emotune.methods.training_set import UNLABELLED, TrainingSet

_CLIPS_FOR_OWN_SCALE = 20


def standardise_corpora(data: TrainingSet, limit: float) -> tuple[Standardise, np.ndarray]:
    """Z-score each corpus on its own (Liang et al., equation 4).

    Also returns the layer for new clips: the target's if there is a target, else that of all rows together.
    """
    pooled = _moments(data.features)
    for_new_clips = _layer(pooled, limit)
    scores = np.empty(data.features.shape, np.float32)
    corpora = np.maximum(data.domains, -1)
    for corpus in np.unique(corpora):
        rows = np.flatnonzero(corpora == corpus)
        trust = _trust(data.labels[rows])
        layer = _layer(trust * _moments(data.features[rows]) + (1 - trust) * pooled, limit)
        for block in blocks(len(rows)):
            scores[rows[block]] = layer(data.features[rows[block]])
        if corpus < 0:
            for_new_clips = layer
    return for_new_clips, scores


def principal_subspace(scores: np.ndarray, width: int, rng: np.random.Generator) -> Dense:
    """A projection of z-scores on to their leading components, in columns that again look like z-scores.

    A random rotation spreads the variance evenly over the columns. It changes no distance.
    """
    width = min(width, len(scores))
    _, strengths, axes = randomized_svd(scores, width, n_iter=2, random_state=int(rng.integers(2**31)))
    rotation, _ = np.linalg.qr(rng.standard_normal((width, width), np.float32))
    spread = np.sqrt(np.square(strengths).mean() / len(scores)) or 1
    return Dense((axes.T @ rotation / spread).astype(np.float32), np.zeros(width, np.float32))


def total_variance(rows: np.ndarray) -> float:
    """Half the mean squared distance between rows, or 1 if they are all the same."""
    return float(rows.var(axis=0, dtype=np.float64).sum()) or 1.0


def _trust(labels: np.ndarray) -> float:
    """How far a corpus's own statistics hold. The mean of a corpus of one emotion is that emotion, and must stay."""
    if labels[0] != UNLABELLED and (labels == labels[0]).all():
        return 0.0
    return min(1.0, (len(labels) - 1) / (_CLIPS_FOR_OWN_SCALE - 1))


def _moments(rows: np.ndarray) -> np.ndarray:
    mean = rows.mean(axis=0, dtype=np.float64)
    squares = sum(np.square(rows[block] - mean).sum(axis=0) for block in blocks(len(rows)))
    return np.stack([mean, np.sqrt(squares / len(rows))])


def _layer(moments: np.ndarray, limit: float) -> Standardise:
    mean, deviation = moments
    varies = deviation > 1e-10 * np.abs(mean)
    return Standardise(mean, np.divide(1, deviation, out=np.zeros_like(mean), where=varies), float(limit))
