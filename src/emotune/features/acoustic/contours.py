"""Smoothing, differencing and summarising contours, which are shaped (contours, frames)."""

import numpy as np


def _extended(contours: np.ndarray, frames: int) -> np.ndarray:
    return np.concatenate([contours[:, :1]] * frames + [contours] + [contours[:, -1:]] * frames, axis=1)


def smooth(contours: np.ndarray) -> np.ndarray:
    """The moving average of three frames, with the first and last frame repeated beyond the ends."""
    extended = _extended(contours, 1)
    return (extended[:, :-2] + extended[:, 1:-1] + extended[:, 2:]) / 3


def delta(contours: np.ndarray) -> np.ndarray:
    """The least-squares slope per frame over five frames, with the ends repeated."""
    extended = _extended(contours, 2)
    return (extended[:, 3:-1] - extended[:, 1:-3] + 2 * (extended[:, 4:] - extended[:, :-4])) / 10


def quartiles(contours: np.ndarray) -> np.ndarray:
    """Shaped (3, contours), interpolated linearly. Sorting is several times as fast here as np.quantile."""
    ordered = np.sort(contours)
    rank = np.array([0.25, 0.5, 0.75]) * (contours.shape[1] - 1)
    below, above = ordered[:, np.floor(rank).astype(int)], ordered[:, np.ceil(rank).astype(int)]
    return (below + (above - below) * (rank % 1)).T
