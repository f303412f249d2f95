"""Making confidence mean the chance of being right."""

from collections.abc import Sequence

import numpy as np

from emotune.methods.ridge.scorer import softmax

_SHARPNESSES = np.geomspace(0.02, 4, 60)
_MOST_ROWS = 5000


def matching_sharpness(trials: Sequence[tuple[np.ndarray, np.ndarray]], usual: float, prior_clips: float) -> float:
    """The factor on held-out scores at which the mean confidence equals the accuracy.

    Each trial is scores and their true classes. The accuracy is drawn by `prior_clips` clips' worth toward what the
    `usual` sharpness would claim, so that a few clips cannot decide it.
    """
    thinned = [(scores[:: len(scores) // _MOST_ROWS + 1], y[:: len(y) // _MOST_ROWS + 1]) for scores, y in trials]
    count = sum(len(labels) for _, labels in thinned)
    hits = sum(np.sum(scores.argmax(axis=1) == labels) for scores, labels in thinned)
    confidence = sum(softmax(scores * _SHARPNESSES[:, None, None]).max(axis=2).sum(axis=1) for scores, _ in thinned)
    confidence = np.asarray(confidence) / count
    wanted = (hits + prior_clips * np.interp(usual, _SHARPNESSES, confidence)) / (count + prior_clips)
    # Where all sharpnesses fit alike, as when the scores are far apart, the usual one wins.
    misfit = np.abs(confidence - wanted) + 1e-3 * np.abs(np.log(_SHARPNESSES / usual))
    return float(_SHARPNESSES[misfit.argmin()])
