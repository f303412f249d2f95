"""Choosing the clips most worth labelling."""

import numpy as np

_CANDIDATES = 700
_WITNESSES = 700
_LABELS_REMEMBERED = 300
_NOISE = 2.0
_DOUBT_POWER = 0.4


def choose_clips(
    design: np.ndarray, probabilities: np.ndarray, labelled: np.ndarray, allowed: np.ndarray, count: int
) -> list[int]:
    """Rows that are like many others, above all those in doubt, but unlike the rows labelled or chosen before.

    Each choice removes the most variance from a Gaussian process on the design. The most doubtful clips themselves
    teach little, being outliers. Doubt counts for more in a rare class, so that every class gets its turn.
    """
    rarity = 1 / np.sqrt(probabilities.mean(axis=0) + 0.02)
    weight = (np.sqrt(probabilities * (1 - probabilities) + 1e-6) @ rarity) ** _DOUBT_POWER
    # A large target is sampled, anew for each number of labels, with chances that follow the weights.
    luck = np.random.default_rng(int(labelled.sum())).exponential(size=len(weight))
    ranked = np.argsort(luck / weight, kind="stable")
    candidates = ranked[allowed[ranked]][: max(_CANDIDATES, 2 * count)]
    witnesses, done = ranked[:_WITNESSES], np.flatnonzero(labelled)[-_LABELS_REMEMBERED:]
    known, offered, seen = design[done], design[candidates], design[witnesses]
    # With these factors, a covariance given the labels is the plain product less the factors' product.
    root = np.linalg.inv(np.linalg.cholesky(known @ known.T + _NOISE * np.eye(len(done), dtype=design.dtype)))
    offered_factors, seen_factors = root @ (known @ offered.T), root @ (known @ seen.T)
    among = offered @ offered.T - offered_factors.T @ offered_factors
    across = (seen @ offered.T - seen_factors.T @ offered_factors) * np.sqrt(weight[witnesses], dtype=np.float32)[
        :, None
    ]
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gain = np.einsum("ij,ij->j", across, across) / (np.diag(among) + _NOISE)
        gain[chosen] = -1
        best = int(gain.argmax())
        chosen.append(best)
        step = among[best] / (among[best, best] + _NOISE)
        across -= np.outer(across[:, best], step)
        among -= np.outer(among[best], step)
    return candidates[chosen].tolist()
