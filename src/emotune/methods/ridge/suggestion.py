"""Choosing the clips most worth labelling."""

import numpy as np

_CANDIDATES = 1024
_LABEL_NOISE = 0.3
# Beyond this many, chosen clips teach no more than random ones.
_MOST_CHOSEN = 256


def choose_clips(design: np.ndarray, labelled: np.ndarray, order: np.ndarray, count: int) -> list[int]:
    """Up to `count` of the rows `order`: clips that are like many others, but unlike those `labelled` or chosen.

    Each choice removes the most predictive variance from a Bayesian regression on `design` (greedy I-optimal design).
    Favouring doubtful clips would teach no more, and a score estimated on them would be far too low.
    """
    candidates, known = design[order[:_CANDIDATES]], design[labelled]
    precision = known.T @ known / _LABEL_NOISE + np.eye(design.shape[1], dtype=design.dtype)
    # Column j is how the regression's weights covary with candidate j's prediction.
    covariance = np.linalg.solve(precision, candidates.T)
    across = candidates.T @ candidates @ covariance
    chosen: list[int] = []
    for _ in range(min(count, len(candidates), _MOST_CHOSEN)):
        variance = np.einsum("ij,ji->i", candidates, covariance) + _LABEL_NOISE
        gain = np.einsum("ij,ij->j", covariance, across) / variance
        gain[chosen] = -1
        best = int(gain.argmax())
        chosen.append(best)
        step = candidates @ covariance[:, best] / variance[best]
        covariance -= np.outer(covariance[:, best], step)
        across -= np.outer(across[:, best], step)
    return [*order[chosen].tolist(), *np.delete(order, chosen)[: count - len(chosen)].tolist()]
