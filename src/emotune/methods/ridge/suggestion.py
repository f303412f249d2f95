"""Choosing the clips most worth labelling."""

import numpy as np

_CANDIDATES = 400
_WITNESSES = 600
_LABELS_REMEMBERED = 300
_NOISE = 1.0


def choose_clips(
    design: np.ndarray, probabilities: np.ndarray, labelled: np.ndarray, allowed: np.ndarray, count: int
) -> list[int]:
    """Rows that are in doubt themselves and like many others in doubt, but unlike those labelled or chosen before.

    Each choice removes the most variance from a Gaussian process on the design, weighted by doubt. Doubt counts for
    more in a rare class, so that every class gets its turn.
    """
    rarity = 1 / np.sqrt(probabilities.mean(axis=0) + 0.02)
    doubt = np.sqrt(probabilities * (1 - probabilities) + 1e-6) @ rarity
    ranked = np.argsort(-doubt, kind="stable")
    candidates = ranked[allowed[ranked]][: max(_CANDIDATES, 2 * count)]
    witnesses, done = ranked[:_WITNESSES], np.flatnonzero(labelled)[-_LABELS_REMEMBERED:]
    known, offered, seen = design[done], design[candidates], design[witnesses]
    # With these factors, a covariance given the labels is the plain product less the factors' product.
    root = np.linalg.inv(np.linalg.cholesky(known @ known.T + _NOISE * np.eye(len(done), dtype=design.dtype)))
    offered_factors, seen_factors = root @ (known @ offered.T), root @ (known @ seen.T)
    among = offered @ offered.T - offered_factors.T @ offered_factors
    across = (seen @ offered.T - seen_factors.T @ offered_factors) * np.sqrt(doubt[witnesses], dtype=np.float32)[
        :, None
    ]
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gain = np.einsum("ij,ij->j", across, across) / (np.diag(among) + _NOISE) * doubt[candidates]
        gain[chosen] = -1
        best = int(gain.argmax())
        chosen.append(best)
        step = among[best] / (among[best, best] + _NOISE)
        across -= np.outer(across[:, best], step)
        among -= np.outer(among[best], step)
    return candidates[chosen].tolist()
