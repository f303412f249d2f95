"""Choosing the clips most worth labelling."""

import numpy as np

_SAMPLE = 700
_LABELS_REMEMBERED = 300
_NOISE = 2.0


def choose_clips(design: np.ndarray, labelled: np.ndarray, allowed: np.ndarray, count: int) -> list[int]:
    """Rows that are like many others, but unlike the rows labelled or chosen before.

    Each choice removes the most variance from a Gaussian process on the design. Favouring doubtful clips would teach
    no more, and a score estimated on them would be far too low.
    """
    # A large target is sampled, anew for each number of labels.
    order = np.random.default_rng(int(labelled.sum())).permutation(len(design))
    candidates = order[allowed[order]][: max(_SAMPLE, 2 * count)]
    known, offered, seen = (
        design[order[labelled[order]][:_LABELS_REMEMBERED]],
        design[candidates],
        design[order[:_SAMPLE]],
    )
    # With these factors, a covariance given the labels is the plain product less the factors' product.
    root = np.linalg.inv(np.linalg.cholesky(known @ known.T + _NOISE * np.eye(len(known), dtype=design.dtype)))
    offered_factors, seen_factors = root @ (known @ offered.T), root @ (known @ seen.T)
    among = offered @ offered.T - offered_factors.T @ offered_factors
    across = seen @ offered.T - seen_factors.T @ offered_factors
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
