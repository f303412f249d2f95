"""Correcting the base model where labels disagree with it."""

import numpy as np

from emotune.methods.ridge.subspace import Subspace
from emotune.methods.training_set import UNLABELLED

_NOISE = 0.5
# A label pulls past its class's mean, since the regression moves its neighbours only part of the way.
_PULL = 1.5
_PENALTY_ON_COMPONENTS = 2.0
# The prior spread of a shift, and of a remixing of the base model's own space, which a new class has more use for.
_SHIFT_SPREAD, _BASE_SPREAD, _BASE_SPREAD_FOR_NEW_CLASSES = 0.3, 0.1, 1.0


class Corrector:
    """Ridge regression of the labelled clips' errors on the target's axes, the base model's space and a constant."""

    def __init__(self, subspace: Subspace, points: np.ndarray, has_new_classes: bool) -> None:
        penalised_energies = subspace.penalised_energies(_PENALTY_ON_COMPONENTS)
        axis_scales = np.sqrt(
            len(points) / max(np.sum(subspace.energies / penalised_energies), 1e-9) / penalised_energies
        )
        spread = _BASE_SPREAD_FOR_NEW_CLASSES if has_new_classes else _BASE_SPREAD
        base_scale = spread / np.sqrt(np.mean(np.sum(points**2, axis=1)) + 1e-9)
        self._scales = np.r_[axis_scales, np.full(points.shape[1], base_scale), _SHIFT_SPREAD].astype(np.float32)
        self.design = np.hstack([subspace.coordinates, points, np.ones((len(points), 1))], dtype=np.float32)
        self.design *= self._scales

    def correct(
        self, anchors: np.ndarray, labels: np.ndarray, means: np.ndarray, mix: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The corrected anchors, none by its own label, and the weights on the unscaled columns."""
        rows = np.flatnonzero(labels != UNLABELLED)
        if not len(rows):
            return anchors, np.zeros((len(self._scales), anchors.shape[1]))
        given = labels[rows]
        errors = (means + (_PULL - 1) * (means - mix @ means))[given] - anchors[rows]
        # A class with more than its share of the labels would drag the whole target its way.
        shares = np.sqrt(np.minimum(len(rows) / len(means) / np.bincount(given)[given], 1), dtype=np.float32)[:, None]
        weights, from_others = _ridge(self.design[rows] * shares, errors * shares)
        moves = self.design @ weights.astype(np.float32)
        moves[rows] = from_others / shares
        return anchors + moves, weights * self._scales[:, None]


def _ridge(design: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each row's prediction from the other rows, solved on the shorter side of the design."""
    count, width = design.shape
    gram = (design @ design.T if count <= width else design.T @ design).astype(np.float64)
    inverse = np.linalg.inv(gram + _NOISE * np.eye(len(gram)))
    if count <= width:
        dual = inverse @ wanted
        return design.T @ dual, wanted - dual / np.diag(inverse)[:, None]
    weights = inverse @ (design.T @ wanted.astype(np.float32))
    leverage = np.einsum("ij,ij->i", design @ inverse.astype(np.float32), design)[:, None]
    return weights, wanted - (wanted - design @ weights.astype(np.float32)) / (1 - np.minimum(leverage, 0.99))
