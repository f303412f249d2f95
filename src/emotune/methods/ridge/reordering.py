"""What a target can still teach where self-training is not trusted, as with one that is mostly neutral.

A base learned to ignore the voices, words and rooms of its own corpora. A regression of its answers on the target's
principal components also ignores those of the target. That tells nothing of the mix of classes, so the mix is kept,
and only which clips get each class may change.
"""

import numpy as np

from emotune.methods.heads import softmax
from emotune.methods.ridge.components import energies_of
from emotune.methods.ridge.self_training import centred, pseudo_labels, spread
from emotune.methods.ridge.settings import Settings

# Shares are counted at this temperature, in spreads of the scores: nearly by the likeliest class, but without jumps.
_COUNTING_TEMPERATURE, _LEAST_SHARE, _STEPS = 0.1, 1e-3, 100


def reordered(
    scores: np.ndarray,
    usual: np.ndarray,
    targets: np.ndarray,
    coordinates: np.ndarray,
    doubt: float,
    settings: Settings,
) -> np.ndarray:
    """Better `scores` (clips, classes), as far as self-training is in `doubt`, up to 1. `targets` are the labels.

    The `coordinates` tell only how a clip differs from its speaker's `usual` scores, so those stay. One caller may well
    be angry throughout.
    """
    # Labelled clips are drawn to their own labels, so only the others show what the change does to new clips.
    others = ~targets.any(axis=1)
    if not others.any():
        return scores
    labels = np.where(others[:, None], pseudo_labels(scores, settings), targets)
    along = coordinates.T @ (labels - labels.mean(axis=0)).astype(np.float32)
    fitted = coordinates @ (along / (energies_of(coordinates) + settings.penalty)[:, None])
    before = centred(scores - usual)
    after = before + doubt * others.mean() * settings.reordering * spread(scores) * fitted
    after *= (before[others].std(axis=0) + 1e-9) / (after[others].std(axis=0) + 1e-9)
    changed = scores - before + after
    return changed + _bias_for_shares(changed[others], scores[others], _COUNTING_TEMPERATURE * spread(scores))


def _bias_for_shares(scores: np.ndarray, earlier: np.ndarray, temperature: float) -> np.ndarray:
    """What to add to each class's scores, for it to get as many clips as it did by the `earlier` ones."""
    wanted, chances = softmax(earlier / temperature).mean(axis=0), softmax(scores / temperature)
    # Iterative proportional fitting of a factor for each class's chances.
    factors = np.ones(len(wanted))
    for _ in range(_STEPS):
        shares = factors * (1 / (chances @ factors) @ chances) / len(chances)
        factors *= (wanted + _LEAST_SHARE) / (shares + _LEAST_SHARE)
    return temperature * np.log(factors)
