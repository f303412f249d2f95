"""Turning a classifier's scores into honest probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax


def fit_sharpness(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The factor on held-out scores that makes their softmax likeliest.

    As in Platt scaling, the targets are softened by one clip a class, so that a few easy clips cannot claim certainty.
    """
    count, n_classes = scores.shape
    targets = (count * np.eye(n_classes)[labels] + 1) / (count + n_classes) * weights[:, None]

    def loss(log_factor: float) -> float:
        return -np.sum(targets * log_softmax(np.exp(log_factor) * scores, axis=1))

    return float(np.exp(minimize_scalar(loss, bounds=(-2, 5), method="bounded").x))
