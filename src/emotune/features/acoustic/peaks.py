"""Finding the top of a peak between samples."""

import numpy as np

from emotune.features.acoustic.compiled import compiled

SINC_REACH = 8
_STEPS = 8


def _sinc_taps() -> np.ndarray:
    """Row k interpolates at k / _STEPS - 1 samples from the middle of 2 * SINC_REACH + 1 samples."""
    distance = np.arange(-SINC_REACH, SINC_REACH + 1) - np.linspace(-1, 1, 2 * _STEPS + 1)[:, None]
    taps = np.sinc(distance) * np.cos(np.pi / 2 * np.clip(distance / SINC_REACH, -1, 1)) ** 4
    return taps / taps.sum(axis=1, keepdims=True)


_TAPS = _sinc_taps()


@compiled
def refine_peak(values: np.ndarray, index: int) -> tuple[float, float]:
    """The place and height of the band-limited peak at `index`, which lies SINC_REACH or more from both ends.

    A parabola through the samples alone is too low for bright voices, and a multiple of the period then wins.
    """
    offset, _ = _parabola(values[index - 1], values[index], values[index + 1])
    step = round((offset + 1) * _STEPS)
    around = values[index - SINC_REACH : index + SINC_REACH + 1]
    before = middle = after = 0.0
    for i in range(len(around)):
        before += _TAPS[step - 1, i] * around[i]
        middle += _TAPS[step, i] * around[i]
        after += _TAPS[step + 1, i] * around[i]
    offset, height = _parabola(before, middle, after)
    return index - 1 + (step + offset) / _STEPS, height


@compiled
def _parabola(before: float, middle: float, after: float) -> tuple[float, float]:
    """The offset, within 3/4 of a step, and the height of the top of the parabola through three points."""
    curvature = 2 * middle - before - after
    offset = min(0.75, max(-0.75, (after - before) / (2 * curvature))) if curvature > 0 else 0.0
    return offset, middle + offset * (after - before - offset * curvature) / 2
