"""Labels that the rest of the corpus speaks against.

Each clip is scored by kernel ridge regression on the other clips of its batch. That leave-one-out score has a closed
form, so a batch costs one matrix inverse. The clip's own speaker stays in: a known voice makes a wrong label plainer.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from emotune.methods.heads import softmax
from emotune.methods.temperature import likeliest_temperature
from emotune.records.clips import Clip

FEWEST_A_CLASS = 5
_BATCH = 2000
_PENALTY = 1.0
# A label is doubted if another class is this many times as likely.
_ODDS = 20


class Suspect(NamedTuple):
    """`confidence` is the probability of the `likely` class, and `label_probability` that of the clip's label."""

    clip: Clip
    likely: str
    confidence: float
    label_probability: float


def batches(clips: Sequence[Clip]) -> list[np.ndarray]:
    """Rows in a random order that keeps speakers together. Time grows with the number of batches, and memory not."""
    random = np.random.default_rng(0)
    rows = random.permutation(len(clips))
    speakers = np.unique([clips[row].speaker or "" for row in rows], return_inverse=True)[1]
    rows = rows[np.argsort(random.permutation(len(clips))[speakers], kind="stable")]
    return np.array_split(rows, max(-(-len(rows) // _BATCH), 1))


def suspects(clips: Sequence[Clip], features: np.ndarray) -> tuple[list[Suspect], int]:
    """The doubted ones among labelled clips, and how many were judged. A class with few clips cannot be."""
    names = np.array([clip.label for clip in clips], object)
    classes, sizes = np.unique(names, return_counts=True)
    classes, sizes = classes[sizes >= FEWEST_A_CLASS], sizes[sizes >= FEWEST_A_CLASS]
    if len(classes) < 2:
        return [], 0
    rows = np.flatnonzero(np.isin(names, classes))
    labels = np.searchsorted(classes, names[rows])
    # Classes weigh the same, or every clip of a rare one would look wrong.
    weights = (sizes.mean() / sizes)[labels]
    scores = left_out_scores(features[rows], labels, weights)
    probabilities = softmax(scores / likeliest_temperature(scores, labels, weights))
    own, best = probabilities[np.arange(len(rows)), labels], probabilities.max(axis=1)
    found = [
        Suspect(clips[rows[at]], classes[probabilities[at].argmax()], float(best[at]), float(own[at]))
        for at in np.flatnonzero(best > _ODDS * own)
    ]
    return found, len(rows)


def left_out_scores(features: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, what a weighted ridge regression on the other rows predicts, shaped (rows, classes)."""
    scaled = features - features.mean(axis=0, dtype=np.float64)
    scaled /= np.maximum(scaled.std(axis=0), 1e-30) * np.sqrt(features.shape[1])
    narrow = scaled.astype(np.float32)
    # Adding one to the kernel gives the regression an intercept.
    inverse = np.linalg.inv(narrow @ narrow.T + 1 + np.diag(_PENALTY / weights))
    targets = np.eye(labels.max() + 1)[labels]
    return targets - inverse @ targets / np.diag(inverse)[:, None]
